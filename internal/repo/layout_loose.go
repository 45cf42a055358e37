package repo

import (
	"path"
	"regexp"
	"strings"

	"github.com/draingate/draingate/policy"
)

// A file of values may name the Talos version while what uses it is out of sight: in another repository, or behind
// a function that draingate does not run. Where there is no other pin, such a value is one.
var looseLayout = register(layout{name: "variable", roller: policy.Talosctl, rank: 98, fingerprint: looseFingerprint})

var variableBlock = regexp.MustCompile(`^\s*variable\s+"?([\w-]+)`)

var looseKey = regexp.MustCompile(`(?i)(^|\.)talos(_?(image|os))?[._]?version$`)

// looseVersions leaves out Kubernetes objects and Packer's files, whose versions upgrade no node.
func looseVersions(f *file) (found []value) {
	if !containsAny(f.text, "talos", "Talos", "TALOS") || strings.Contains(f.path, ".pkr") || !f.yaml() && !hclPath.MatchString(f.path) ||
		f.yaml() && strings.Contains(f.text, "apiVersion") {
		return nil
	}
	var walk func(v value)
	walk = func(v value) {
		for _, child := range v.fields {
			walk(child)
		}
		if version, kubernetes := versionIn(v.text()); version != "" && !kubernetes && looseKey.MatchString(v.key) && len(found) < MaxPins {
			found = append(found, v)
		}
	}
	for _, doc := range f.documents() {
		walk(doc)
	}
	return found
}

func looseFingerprint(f *file) string { return canonical(looseVersions(f)) }

// loosePins takes talhelper's variables, and Terraform's and Terragrunt's that no module in the repository declares.
func (t *tree) loosePins() (pins []Pin) {
	declared := map[string]bool{}
	for _, f := range t.files {
		if terraformPath.MatchString(f.path) {
			for _, name := range f.matches(variableBlock, "") {
				declared[name.text()] = true
			}
		}
	}
	for _, f := range t.files {
		values := variableFile(f.path) || path.Ext(f.path) == ".hcl" && !terraformPath.MatchString(f.path)
		if !t.candidates[f.path] || !values && !talenvPath.MatchString(f.path) {
			continue
		}
		p := looseLayout.blank(f.path)
		if values {
			p.Plan.Roller = policy.Terraform
		}
		for _, v := range looseVersions(f) {
			name, _, _ := strings.Cut(v.key, ".")
			if !variableFile(f.path) || !declared[name] {
				p.pinVersion(v)
			}
		}
		if p.Plan.Target != "" && len(pins) < MaxPins {
			pins = append(pins, p)
		}
	}
	return pins
}
