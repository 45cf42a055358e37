package repo

import (
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

var _ = register(layout{
	name: "tuppr", roller: policy.Tuppr, rank: 20, telling: []string{"tuppr", "upgrade"},
	text: kind("TalosUpgrade"), read: readTuppr, compare: compareTuppr, startsWhenNew: true,
})

const tupprGroup = "tuppr.home-operations.com"

func readTuppr(p *Pin, doc value, in *reading) bool {
	if !doc.is(tupprGroup, "TalosUpgrade") {
		return false
	}
	spec := doc.get("spec")
	// The first releases had the version in three other places.
	p.pinVersion(in.expand(spec.get("talos.version").or(spec.get("version")).or(spec.get("image.tag")).or(spec.get("target.image.tag"))))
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
	return true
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
