package repo

import (
	"regexp"
	"slices"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

var _ = register(layout{
	name: "tuppr", roller: policy.Tuppr, rank: 20, telling: []string{"tuppr", "upgrade"},
	text: upgradeText, read: readTuppr, compare: compareTuppr, startsWhenNew: true,
})

var upgradeText, declaresTuppr = kind("TalosUpgrade"), mark(`(?m)^kind: *["']?TalosUpgrade\b`, "TalosUpgrade")

const tupprGroup = "tuppr.home-operations.com"

func readTuppr(p *Pin, doc value, in *reading) bool {
	if !doc.is(tupprGroup, "TalosUpgrade") {
		return readTupprPatch(p, doc, in)
	}
	spec := doc.get("spec")
	// The first releases had the version in three other places.
	p.pinVersion(in.expand(spec.get("talos.version").or(spec.get("version")).or(spec.get("image.tag")).or(spec.get("target.image.tag"))))
	p.upgradesBy(doc, in)
	return true
}

var setsVersion = regexp.MustCompile(`/spec/talos/version|(?s)\btalos:.*\bversion:`)

// readTupprPatch reads the version that a Kustomization's last patch to it sets. The other settings are the nearest TalosUpgrade's.
func readTupprPatch(p *Pin, doc value, in *reading) bool {
	patches := slices.DeleteFunc(slices.Concat(doc.get("patches").items(), doc.get("spec.patches").items()), func(patch value) bool {
		text := patch.get("patch").text()
		return patch.get("target.kind").text() != "TalosUpgrade" && !upgradeText.in(text) || !setsVersion.MatchString(text)
	})
	if len(patches) == 0 {
		return false
	}
	patch := patches[len(patches)-1]
	edit := append(patch.get("patch").inline(), patch)[0]
	version := edit.get("spec.talos.version")
	for _, operation := range edit.items() {
		if operation.get("path").text() == "/spec/talos/version" {
			version = operation.get("value")
		}
	}
	if !version.set() {
		return false
	}
	p.pinVersion(in.expand(version))
	if base := nearestUpgrade(in, p.config, patch.get("target.name").or(edit.get("metadata.name")).text()); base.set() {
		p.name = base.get("metadata.name").text()
		p.upgradesBy(base, in)
	}
	return true
}

// nearestUpgrade parses only the nearest file that declares one, so that many patches do not each cost every file.
func nearestUpgrade(in *reading, from, name string) value {
	var nearest *file
	for _, f := range in.files {
		nearer := nearest == nil || sharedFolders(from, f.path) > sharedFolders(from, nearest.path)
		if nearer && f.path != from && slices.ContainsFunc(f.layouts(), isTuppr) && declaresTuppr.in(f.text) {
			nearest = f
		}
	}
	if nearest != nil {
		for _, doc := range nearest.documents() {
			if doc.is(tupprGroup, "TalosUpgrade") && (name == "" || name == doc.get("metadata.name").text()) {
				return doc
			}
		}
	}
	return value{}
}

func isTuppr(l *layout) bool { return l.roller == policy.Tuppr }

// upgradesBy takes all of a TalosUpgrade's settings but the version.
func (p *Pin) upgradesBy(doc value, in *reading) {
	spec := doc.get("spec")
	p.spec = policy.Digest(spec.canonical(), p.Plan.Target)
	p.Plan.Parallel = spec.get("parallelism").number()
	p.selects(spec.get("nodeSelector"))
	p.Plan.DrainTimeout = p.timeout(in.expand(spec.get("policy.drainTimeout")), 0)
	p.Plan.Drain.Staged = spec.get("policy.stage").on()

	// Early releases have no `enabled`: the block alone turns the drain on.
	drain := spec.get("drain")
	p.Plan.Drain.EvenAlone = drain.get("enabled").on() || drain.set() && !drain.get("enabled").set()
	if p.Plan.Drain.EvenAlone || spec.get("policy.waitForVolumeDetach").on() {
		p.Plan.Mode, p.Plan.Drain.DisableEviction = policy.OwnDrain, drain.get("disableEviction").flag()
	} else if spec.get("policy.nodrain").on() {
		p.Plan.Drain.Enabled = new(false)
	}

	upgrade := &policy.TalosUpgrade{Name: p.name, Source: spec.source(), PreHooks: len(spec.get("hooks.pre").items()) > 0}
	p.Plan.Tuppr, p.Plan.StorageWait.Source = upgrade, spec.get("healthChecks").source()
	for name := range doc.get("metadata.annotations").fields {
		upgrade.Suspended = upgrade.Suspended || name == tupprGroup+"/suspend"
	}
	for _, check := range p.few(spec.get("healthChecks")) {
		text := func(key string) string { return in.expand(check.get(key)).text() }
		upgrade.Checks = append(upgrade.Checks, policy.Prerequisite{
			Description: text("description"), Source: check.get("expr").source(),
			Check: cluster.Check{
				APIVersion: text("apiVersion"), Kind: text("kind"), Namespace: text("namespace"), Name: text("name"),
				LabelSelector: check.get("labelSelector").selector(), Expr: text("expr"),
			},
		})
	}
	for _, window := range p.few(spec.get("maintenance.windows")) {
		length, _ := window.get("duration").setting(0)
		upgrade.Windows = append(upgrade.Windows, policy.Window{
			Start: window.get("start").text(), TimeZone: in.expand(window.get("timezone")).text(), Duration: length.Value, Source: window.source(),
		})
	}
}

func compareTuppr(old Pin, now *Pin) {
	if old.Plan.Tuppr != nil && now.Plan.Tuppr != nil {
		upgrade := *now.Plan.Tuppr
		upgrade.SpecChanged, upgrade.Resumed = old.spec != now.spec, old.Plan.Tuppr.Suspended && !upgrade.Suspended
		now.Plan.Tuppr = &upgrade
	}
}

// unsuspended reports whether a change lets tuppr go on with the nodes that are behind.
func (p Pin) unsuspended() bool { return p.Plan.Tuppr != nil && p.Plan.Tuppr.Resumed }

// selects limits a controller's plan to some nodes. Others may be behind, so a new selector can start a roll.
func (p *Pin) selects(selector value) {
	p.Plan.Selector = selector.selector()
	p.rollsOn("which nodes it upgrades", policy.NodeChange{}, selector.canonical()).behindOnly = true
}

// few returns a list's items, unless they are far more than any real file has.
func (p *Pin) few(list value) []value {
	const most = 1000
	if !list.set() || len(list.node.Content) <= most {
		return list.items()
	}
	p.findings = append(p.findings, unreadable(list.source(), policy.Say("%s has more than %d items", policy.Quote(list.key), most)))
	return nil
}
