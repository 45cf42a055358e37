package repo

import (
	"path"
	"regexp"
	"time"

	"github.com/draingate/draingate/policy"
)

var storageKind = regexp.MustCompile(`longhorn\.io|ceph\.rook\.io`)

func readTuppr(p *Pin, doc value, vars variables) bool {
	if !doc.is("tuppr.home-operations.com", "TalosUpgrade") {
		return false
	}
	spec := doc.get("spec")
	p.pinVersion(vars.expand(spec.get("talos.version")))
	p.Plan.Selector, p.Plan.Parallel = spec.get("nodeSelector").selector(), spec.get("parallelism").number()
	p.rollsOn("which nodes it upgrades", 0, spec.get("nodeSelector").canonical())

	// Early releases have no `enabled`: the block alone turns the drain on.
	drain := spec.get("drain")
	if drain.get("enabled").on() || drain.set() && !drain.get("enabled").set() || spec.get("policy.waitForVolumeDetach").on() {
		p.Plan.Mode, p.Plan.Drain.DisableEviction = policy.OwnDrain, drain.get("disableEviction").flag()
	} else if spec.get("policy.nodrain").on() {
		p.Plan.Drain.Enabled = new(false)
	}

	p.Plan.StorageWait.Source = spec.get("healthChecks").source()
	for _, check := range spec.get("healthChecks").items() {
		if storageKind.MatchString(check.get("apiVersion").text()) {
			if p.Plan.StorageWait = p.timeout(check.get("timeout"), 0); !p.Plan.StorageWait.Set {
				p.Plan.StorageWait.Value, p.Plan.StorageWait.Set = 10*time.Minute, true
			}
		}
	}
	return true
}

var (
	upgradesKubernetes = regexp.MustCompile(`upgrade-k8s|k3s|rke2|^(kubernetes|k8s|kubelet)(-upgrade|-plan)? `)
	upgradesTalos      = regexp.MustCompile(`(?i)talos|siderolabs|/tnu\b`)
)

func readUpgradePlan(p *Pin, doc value, vars variables) bool {
	if !doc.is("upgrade.cattle.io", "Plan") {
		return false
	}
	spec := doc.get("spec")
	drain, version := spec.get("drain"), vars.expand(spec.get("version"))
	// A Plan for Kubernetes has the same shape, so go by what it runs.
	runs := p.name + " " + spec.get("upgrade").canonical() + version.text()
	switch {
	case !upgradesKubernetes.MatchString(runs) && upgradesTalos.MatchString(runs+spec.get("version").text()+path.Base(doc.file.path)):
		p.pinVersion(version)
		p.rollsOn("its channel", policy.Reboot, spec.get("channel").text())
	case drain.set():
		p.Source = version.source()
		p.rollsOn("the version of a plan that drains", policy.Reboot, version.text()+spec.get("channel").text())
	default:
		return false
	}
	p.Plan.Selector, p.Plan.Parallel = spec.get("nodeSelector").selector(), spec.get("concurrency").number()
	p.rollsOn("which nodes it upgrades", 0, spec.get("nodeSelector").canonical())
	p.Plan.DrainTimeout = p.timeout(drain.get("timeout"), time.Nanosecond)
	p.Plan.NodeDeadline = p.timeout(spec.get("jobActiveDeadlineSecs"), time.Second)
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
