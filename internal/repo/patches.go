package repo

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
)

var patchPath = regexp.MustCompile(`(^|/)(cluster|control-planes|workers)/[^/]+\.ya?ml$`)

// disruptions are the Talos settings that KSail cannot change on a running node.
var disruptions = []struct {
	what policy.Text
	// A patch that cannot be parsed may hold the setting if its text matches.
	text *regexp.Regexp
	read func(doc value) []value
}{
	{"the CNI, through a Talos patch", regexp.MustCompile(`\bcni:|FlannelCNIConfig`), func(doc value) []value {
		if strings.HasSuffix(doc.get("kind").text(), "FlannelCNIConfig") {
			return []value{doc.get("kind"), doc.get("$patch")}
		}
		return doc.all("cluster.network.cni.name")
	}},
	{"disk quotas, through a Talos patch", regexp.MustCompile(`diskQuotaSupport`), func(doc value) []value {
		return doc.all("machine.features.diskQuotaSupport")
	}},
	{"disk encryption, through a Talos patch", regexp.MustCompile(`systemDiskEncryption|(?m)^encryption:`), func(doc value) []value {
		if provider := doc.get("encryption.provider"); doc.get("kind").text() == "VolumeConfig" && provider.set() {
			return []value{doc.get("name"), provider}
		}
		if disks := doc.get("machine.systemDiskEncryption"); disks.set() {
			return []value{disks.get("state.provider"), disks.get("ephemeral.provider")}
		}
		return nil
	}},
}

func mayDisrupt(f *file) bool {
	for _, d := range disruptions {
		if patchPath.MatchString(f.path) && d.text.MatchString(f.text) {
			return true
		}
	}
	return false
}

// disruptionsIn is what some patches set, whichever of them sets it.
func disruptionsIn(patches ...*file) []trigger {
	var triggers []trigger
	for _, d := range disruptions {
		var settings []string
		for _, f := range patches {
			if !patchPath.MatchString(f.path) || !d.text.MatchString(f.text) {
				continue
			}
			for _, doc := range f.documents() {
				if values := d.read(doc); values != nil {
					settings = append(settings, canonical(values))
				}
			}
		}
		slices.Sort(settings)
		triggers = append(triggers, trigger{d.what, policy.Reboot, strings.Join(slices.Compact(settings), " ")})
	}
	return triggers
}

// patchFolder is the folder under which KSail would find a file as a Talos patch, or "".
func patchFolder(file string) string {
	if !patchPath.MatchString(file) {
		return ""
	}
	return path.Dir(path.Dir(file))
}

// applies reports whether the pin's roller applies a file as a Talos patch.
func (p Pin) applies(path string) bool { return p.patches != "" && p.patches == patchFolder(path) }
