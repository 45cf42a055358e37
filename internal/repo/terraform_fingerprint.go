package repo

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// otherSoftware is in the keys of versions that are surely not Talos's.
	otherSoftware = regexp.MustCompile(`(?i)^terraform\.required|helm_release|cilium|chart|cert.?manager|flux|argo|gateway|longhorn|provider`)
	anyVersion    = regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)
	switchKey     = regexp.MustCompile(`(?i)updat|upgrad|secure.?boot`)
)

// terraformFingerprint is the values in one file that could end up in an image, whatever the other files do with them.
func terraformFingerprint(f *file) string {
	if !terraformPath.MatchString(f.path) {
		return ""
	}
	callsModule := talosModule.MatchString(f.text)
	var text strings.Builder
	var walk func(v value)
	walk = func(v value) {
		for child := range v.children {
			walk(child)
		}
		switch version, kubernetes := versionIn(v.text()); {
		case v.text() == "" || otherSoftware.MatchString(v.key) || strings.HasSuffix(v.key, ".description"):
		case containsAny(v.key, rancherResources...), containsAny(v.text(), "+rke2", "+k3s", "-rancher"),
			strings.Contains(v.key, "nodepools.") && containsAny(v.key, ".name", ".count", ".type"):
			fmt.Fprintln(&text, v.key, v.text())
		case kubernetes:
			fmt.Fprintln(&text, v.key, minorOf(version))
		case version != "", imageInput.MatchString(v.key), switchKey.MatchString(v.key), containsAny(v.key, "talos_image_factory"),
			strings.Contains(v.text(), "siderolabs/"), talosImage.MatchString(v.text()), schematicIDPattern.MatchString(v.text()),
			callsModule && (containsAny(v.key, ".source", ".version") || anyVersion.MatchString(v.text())):
			fmt.Fprintln(&text, v.key, v.text())
		}
	}
	for _, doc := range f.documents() {
		walk(doc)
	}
	return text.String()
}
