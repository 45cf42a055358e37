package repo

import (
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
)

// readNodeList reads talhelper's and topf's files, which agree on these keys.
func readNodeList(p *Pin, doc value, vars variables) bool {
	if !doc.get("talosVersion").set() {
		return false
	}
	p.pinVersion(vars.expand(doc.get("talosVersion")))
	p.Plan.Kubernetes, _ = ParseVersion(vars.expand(doc.get("kubernetesVersion")).text())
	// Adding a node of a kind that is already there changes no image.
	var images []string
	for _, holder := range []string{"", "nodes.", "controlPlane.", "worker."} {
		for _, key := range []string{"schematicId", "schematic", "talosImageURL"} {
			for _, image := range doc.all(holder + key) {
				images = append(images, vars.expand(image).canonical())
			}
		}
	}
	slices.Sort(images)
	p.rollsOn("the boot image", policy.Reboot, strings.Join(slices.Compact(images), " "))
	return true
}

func readOmni(p *Pin, doc value, vars variables) bool {
	if doc.get("kind").text() != "Cluster" || doc.get("apiVersion").set() || !doc.get("talos.version").set() {
		return false
	}
	p.name = doc.get("name").text()
	p.pinVersion(vars.expand(doc.get("talos.version")))
	p.Plan.Kubernetes, _ = ParseVersion(doc.get("kubernetes.version").text())
	p.rollsOn("the boot image", policy.Reboot, doc.get("systemExtensions").canonical())
	return true
}

// readClusterAPI finds no version: the machine template holds an image, and spec.version is Kubernetes.
func readClusterAPI(p *Pin, doc value, _ variables) bool {
	template := doc.get("spec.infrastructureTemplate.name")
	p.Source = template.source()
	p.rollsOn("the machine template", policy.Reboot, template.text())
	return doc.is("controlplane.cluster.x-k8s.io", "TalosControlPlane")
}

var (
	installerImage = regexp.MustCompile(`\bimage["']?\s*[:=].*installer\b.*:(v\d+\.\d+\.\d+[\w.-]*)`)
	terraformImage = regexp.MustCompile(`image["']?\s*[:=].*installer\b.*:(v\d+\.\d+\.\d+[\w.-]*|\$\{(?:var|local)\.\w*talos\w*\})`)
)

// scanTerraform goes by the installer image, since talos_version by itself only picks the config format.
func scanTerraform(p *Pin, f *file, vars variables) bool {
	if !strings.Contains(f.text, "installer") || !upgradesTalos.MatchString(f.text) {
		return false
	}
	var first string
	var others []string
	for i, image := range f.matches(terraformImage, "image") {
		if version := vars.expand(image); i == 0 {
			p.pinVersion(version)
			first = version.text()
		} else if version.text() != first {
			others = append(others, version.text())
		}
	}
	p.rollsOn("another machine's version", policy.Reboot, strings.Join(others, " "))
	return first != ""
}

// scanMachineConfig reads the text, since these files are often templates.
func scanMachineConfig(p *Pin, f *file, _ variables) bool {
	images := f.matches(installerImage, "image")
	if len(images) == 0 {
		return false
	}
	p.pinVersion(images[0])
	p.standing = fallback
	return true
}
