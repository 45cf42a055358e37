package repo

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/draingate/draingate/policy"
)

var _ = register(layout{
	name: "system-upgrade-controller", roller: policy.SystemUpgradeController, rank: 30, telling: []string{"upgrade", "plan"},
	text: apiGroup("upgrade.cattle.io"), read: readUpgradePlan, startsWhenNew: true,
})

var (
	upgradesKubernetes = regexp.MustCompile(`upgrade-k8s|k3s|rke2|^(kubernetes|k8s|kubelet)(-upgrade|-plan)? `)
	upgradesTalos      = regexp.MustCompile(`(?i)talos|siderolabs|/tnu\b`)
)

func readUpgradePlan(p *Pin, doc value, in *reading) bool {
	if !doc.is("upgrade.cattle.io", "Plan") {
		return false
	}
	spec := doc.get("spec")
	drain, upgrade, version := spec.get("drain"), spec.get("upgrade"), in.expand(spec.get("version"))
	// A Plan for Kubernetes has the same shape, so go by what it runs.
	runs := p.name + " " + upgrade.canonical() + version.text()
	switch {
	case !upgradesKubernetes.MatchString(runs) && upgradesTalos.MatchString(runs+spec.get("version").text()+path.Base(doc.file.path)):
		p.pinVersion(version)
		p.rollsOn("its channel", policy.NodeChange{}, spec.get("channel").text())
		p.rollsOn("the boot image", policy.NodeChange{}, installerSchematic.pattern.FindAllString(runs, MaxPins)...).byHand = true
	case drain.set():
		p.Source = version.source()
		p.rollsOn("the version of a plan that drains", policy.NodeChange{}, version.text()+spec.get("channel").text())
	default:
		return false
	}
	p.Plan.Parallel = spec.get("concurrency").number()
	p.selects(spec.get("nodeSelector"))
	p.Plan.NodeDeadline = p.timeout(spec.get("jobActiveDeadlineSecs"), time.Second)
	if talosctl, found := talosctlIn(upgrade); found && !drain.set() {
		p.Plan.Mode = policy.ViaTalosctl
		talosctl.applyTo(p, policy.Talosctl, nil)
		// A client from before 1.13 can only ask the node to drain itself.
		image, _, _ := strings.Cut(upgrade.get("image").text(), "@")
		if client, err := semver.NewVersion(image[strings.LastIndex(image, ":")+1:]); err == nil && client.Major() == 1 && client.Minor() < 13 {
			p.Plan.Mode = policy.OnNode
		}
		return true
	}
	p.Plan.DrainTimeout = p.timeout(drain.get("timeout"), time.Nanosecond)
	p.Plan.Drain = policy.DrainOptions{
		Enabled: new(drain.set()), Force: drain.get("force").flag(), IgnoreDaemonSets: drain.get("ignoreDaemonSets").flag(),
		DeleteEmptyDir:  drain.get("deleteEmptydirData").or(drain.get("deleteLocalData")).flag(),
		DisableEviction: drain.get("disableEviction").flag(), Pods: drain.get("podSelector").selector(),
	}
	if grace := p.timeout(drain.get("gracePeriod"), time.Second); grace.Value > 0 {
		p.Plan.Drain.Grace = &grace.Value
	}
	return true
}

// talosctlIn returns a container's `talosctl upgrade`, be that its entry point or in a script.
func talosctlIn(container value) (command, bool) {
	whole := command{file: container.file, line: container.get("args").line}
	if image := container.get("image"); !container.get("command").set() && strings.Contains(image.text(), "talosctl") {
		whole.words = []word{{"talosctl", image.line}}
	}
	var scripts []command
	for _, argument := range slices.Concat(container.get("command").items(), container.get("args").items()) {
		if strings.Contains(argument.text(), "talosctl ") {
			scripts = append(scripts, commandsOf(argument)...)
		} else {
			whole.words = append(whole.words, word{argument.text(), argument.line})
		}
	}
	for _, c := range append(scripts, whole) {
		if c.runs(policy.Talosctl) {
			return c, true
		}
	}
	return command{}, false
}
