package repo

import (
	"path"
	"regexp"
	"strings"

	"github.com/draingate/draingate/policy"
)

// talhelper and topf agree on most keys.
var (
	_ = register(layout{
		name: "topf", roller: policy.Talosctl, rank: 80, telling: []string{"topf"}, path: named(`topf([.-][^/]*)?`), read: readNodeList,
	})
	_ = register(layout{
		name: "talhelper", roller: policy.Talosctl, rank: 81, telling: []string{"talconfig", "talenv"},
		path: named(`talconfig([.-][^/]*)?`), read: readNodeList,
	})
)

func readNodeList(p *Pin, doc value, in *reading) bool {
	if !doc.get("talosVersion").set() {
		if !doc.get("clusterName").set() || !doc.get("nodes").set() {
			return false
		}
		p.standing = fallback // a patch may hold the version
	}
	p.pinVersion(in.expand(doc.get("talosVersion")))
	p.pinKubernetes(in.expand(doc.get("kubernetesVersion")))
	p.signs.Names = []string{doc.get("clusterName").text()}
	nodes := p.few(doc.get("nodes"))
	if nodes == nil {
		nodes = []value{doc}
	}
	target, pinned := p.Plan.Target, p.Source
	// Each node has its own trigger, since adding a node restarts none.
	for _, node := range nodes {
		var change policy.NodeChange
		for _, key := range []string{"hostname", "host", "ipAddress", "ip"} {
			if name := in.expand(node.get(key)).text(); name != "" {
				change.Machines = append(change.Machines, name)
			}
		}
		p.signs.Machines = append(p.signs.Machines, change.Machines...)
		roles := []value{doc.get("worker")}
		if node == doc {
			roles = append(roles, doc.get("controlPlane"))
		} else if node.get("controlPlane").on() {
			roles[0] = doc.get("controlPlane")
		}
		var image []string
		for _, key := range []string{"schematicId", "schematic", "talosImageURL", "machineSpec.secureboot"} {
			for _, role := range roles {
				setting := in.expand(node.get(key).or(role.get(key)).or(doc.get(key)))
				if text, from := p.imageOf(setting, in); text != "" && text != "false" {
					image, change.Source = append(image, text), from
				}
			}
		}
		name := strings.Join(change.Machines[:min(1, len(change.Machines))], "")
		p.rollsOn("the boot image", change, image...).key = name
		if own, ok := ParseVersion(in.expand(node.get("talosVersion")).text()); ok {
			p.assign(name, own, node.get("talosVersion").source())
		} else if target != "" {
			p.assign(name, target, pinned)
		}
	}
	return true
}

// imageOf is what a setting says of the boot image, and where: a schematic, its ID, or its file after an @.
func (p *Pin) imageOf(setting value, in *reading) (string, policy.Source) {
	name, inFile := strings.CutPrefix(in.substitute(setting), "@")
	switch f := in.open(path.Join(setting.file.dir(), name)); {
	case inFile && f != nil:
		p.ownImage = true
		return schematicIn(f), policy.Source{File: f.path}
	case setting.text() == "" && setting.set():
		p.ownImage = true
		return schematicOf(setting), setting.source()
	case schematicIDPattern.MatchString(name) && strings.Contains(name, "secureboot"):
		return "secureboot/" + schematicIDPattern.FindString(name), setting.source()
	case schematicIDPattern.MatchString(name): // the registry's name and folders change nothing on a node
		return schematicIDPattern.FindString(name), setting.source()
	}
	return name, setting.source()
}

var (
	machineConfig = register(layout{
		name: "machine config", roller: policy.Talosctl, rank: 90, telling: []string{"talos", "machine", "controlplane", "control-plane"},
		text: mark(`(?m)^machine:|UnattendedInstallConfig|/machine/install`, "installer"), scan: scanMachineConfig,
	})
	installerImage = regexp.MustCompile(`\b(?:image|value)["']?\s*:.*installer\b.*:(v\d+\.\d+\.\d+[\w.-]*|v?\$\{?\w+\}?|v?\{\{.*?\}\})`)
	kubeletImage   = regexp.MustCompile(`\bimage["']?\s*:.*/kubelet:(v[\d.]+)`)
)

var (
	_ = register(layout{name: "task", roller: policy.Talosctl, rank: 91, telling: []string{"talos"}, path: talosTask, scan: scanTask})
	// talosTask matches the files from which a person runs talosctl, which may hold the only copy of the image.
	talosTask = regexp.MustCompile(`(?i)talos.*(justfile|\.just|makefile|taskfile\.ya?ml)$`)
	taskImage = regexp.MustCompile(`installer\b[^\s"'<]*:(v\d+\.\d+\.\d+[\w.-]*)`)
)

func scanTask(p *Pin, f *file, _ *reading) bool {
	for _, image := range f.matches(taskImage, "image") {
		if text, ok := ParseVersion(image.text()); ok {
			p.addVersion(text, image.source())
		}
	}
	var ids []string
	for _, id := range f.matches(installerSchematic.pattern, "image") {
		ids = append(ids, id.text())
	}
	p.rollsOn("the boot image", policy.NodeChange{}, sortedSet(ids)...).differs = replaced
	p.standing = fallback
	return p.Plan.Target != ""
}

// scanMachineConfig reads the text, since these files are often templates.
func scanMachineConfig(p *Pin, f *file, in *reading) bool {
	for _, image := range f.matches(installerImage, "image") {
		tag := in.expand(f.scalar(templateVariable.ReplaceAllString(image.text(), "$$$1"), image.key, image.line))
		if text, ok := ParseVersion(tag.text()); ok {
			p.addVersion(text, tag.source())
		}
	}
	for _, image := range f.matches(kubeletImage, "image") {
		p.pinKubernetes(image)
	}
	p.standing = fallback
	return p.Plan.Target != ""
}
