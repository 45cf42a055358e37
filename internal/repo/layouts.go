package repo

import (
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
)

// layout is one way for a repository to hold a pin.
type layout struct {
	name string
	// roller is empty where draingate does not model the tool. The policy file's then applies.
	roller policy.Roller
	// A file is worth parsing when its path or its text matches. If it then
	// cannot be parsed, it is taken to be of this layout.
	path *regexp.Regexp
	text marker
	// read fills in a pin from a document, and reports whether the document is one.
	read func(p *Pin, doc value, vars variables) bool
	// scan stands in for read where the file is not YAML.
	scan func(p *Pin, f *file, vars variables) bool
}

// layouts are in order of preference: where a repository has several, a roller that starts by itself comes first.
var layouts = []layout{
	{name: "KSail", roller: policy.KSail, path: named(`ksail([.-][^/]*)?`), text: apiGroup("ksail.io"), read: readKSail},
	{name: "tuppr", roller: policy.Tuppr, text: kind("TalosUpgrade"), read: readTuppr},
	{name: "system-upgrade-controller", roller: policy.SystemUpgradeController, text: apiGroup("upgrade.cattle.io"), read: readUpgradePlan},
	{name: "topf", roller: policy.Talosctl, path: named("topf"), read: readNodeList},
	{name: "talhelper", roller: policy.Talosctl, path: named(`talconfig([.-][^/]*)?`), read: readNodeList},
	{name: "Omni", text: mark(`(?ms)^kind: *["']?Cluster\b.*^talos:|^talos:.*^kind: *["']?Cluster\b`, "\ntalos:"), read: readOmni},
	{name: "Cluster API", text: kind("TalosControlPlane"), read: readClusterAPI},
	{name: "Terraform", path: terraformPath, scan: scanTerraform},
	{name: "RKE1", roller: policy.Rancher, text: mark(`(?m)^(upgrade_strategy|rancher_kubernetes_engine_config|rancherKubernetesEngineConfig):|^ +role: *(\[.*|\n +- )controlplane`, "upgrade_strategy", "rancher", "controlplane"), read: readRKE1},
	{name: "Rancher provisioning", roller: policy.Rancher, text: apiGroup("provisioning.cattle.io"), read: readProvisioning},
	{name: "machine config", roller: policy.Talosctl, text: mark(`(?m)^machine:|UnattendedInstallConfig`, "installer"), scan: scanMachineConfig},
}

func named(stem string) *regexp.Regexp {
	return regexp.MustCompile(`(^|/)` + stem + `\.ya?ml(\.j2)?$`)
}

// marker recognises a text. Its pattern is tried only where one of its words is, which is far quicker.
type marker struct {
	pattern *regexp.Regexp
	words   []string
}

func mark(pattern string, words ...string) marker { return marker{regexp.MustCompile(pattern), words} }

func (m marker) in(text string) bool {
	return containsAny(text, m.words...) && m.pattern.MatchString(text)
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func apiGroup(group string) marker {
	return mark(`apiVersion["']?:\s*["']?`+regexp.QuoteMeta(group)+`/`, group)
}

func kind(name string) marker { return mark(`kind["']?:\s*["']?`+name+`\b`, name) }

func (l layout) claims(f *file) bool {
	return l.path != nil && l.path.MatchString(f.path) || l.text.in(f.text) && f.yaml()
}

// pinsIn returns a file's pins, as far as that file and the variables say.
func (r Reader) pinsIn(f *file, vars variables) []Pin {
	pins := r.declaredPins(f, vars)
	for rank, l := range layouts {
		if len(pins) > 0 || !l.claims(f) {
			continue
		}
		blank := Pin{Layout: l.name, Plan: policy.Plan{Roller: l.roller}, config: f, rank: rank}
		if f.template() {
			blank.standing = fallback // what it renders to is the pin
		}
		if l.scan != nil {
			if l.scan(&blank, f, vars) {
				pins = append(pins, blank)
			}
			continue
		}
		for _, doc := range f.documents() {
			p := blank
			if p.name = doc.get("metadata.name").text(); l.read(&p, doc, vars) {
				pins = append(pins, p)
			}
		}
	}
	return pins
}

// brokenPin returns the finding for a file that looks like a pin's and cannot be parsed.
func (r Reader) brokenPin(f *file) []policy.Finding {
	var counts bool
	switch {
	case !f.yaml() || f.template():
	case r.named(f.path):
		counts = true
	case len(r.Policy.Pins) == 0 && !localProvider.in(f.text):
		counts = slices.ContainsFunc(layouts, func(l layout) bool { return l.read != nil && l.claims(f) })
	}
	if counts {
		return f.broken()
	}
	return nil
}
