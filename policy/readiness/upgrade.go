package readiness

import (
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/sim"
)

var (
	UpgradePath           = policy.NewRule("upgrade-path")
	KubernetesUnsupported = policy.NewRule("kubernetes-unsupported")
	NothingRolls          = policy.NewRule("nothing-rolls")
	NoDrain               = policy.NewRule("no-drain")
)

// talosLimits is what the installer of each Talos 1.x enforces, in minor versions.
var talosLimits = map[uint64]struct{ oldestTalos, oldestKubernetes, newestKubernetes uint64 }{
	6: {3, 24, 29}, 7: {4, 25, 30}, 8: {5, 26, 31}, 9: {8, 27, 32}, 10: {8, 28, 33},
	11: {9, 29, 34}, 12: {10, 30, 35}, 13: {11, 31, 36}, 14: {12, 32, 37}, 15: {13, 33, 38},
}

// versions returns the distinct versions that the nodes report, oldest first.
func versions(nodes []*cluster.Node, of func(*cluster.Node) string) []*semver.Version {
	var found []*semver.Version
	seen := map[string]bool{}
	for _, n := range nodes {
		if text := of(n); !seen[text] {
			seen[text] = true
			if v, err := semver.NewVersion(text); err == nil {
				found = append(found, v)
			}
		}
	}
	slices.SortFunc(found, (*semver.Version).Compare)
	return found
}

func kubeletVersion(n *cluster.Node) string { return n.Status.Info.KubeletVersion }

// onThese adjusts the plan to the nodes: before Talos 1.13, talosctl leaves the drain to the node.
func onThese(s *cluster.Snapshot, plan policy.Plan) policy.Plan {
	if plan.Mode == "" && (plan.Roller == policy.Talosctl || plan.Roller == policy.Tuppr) {
		if running := versions(cluster.Nodes.In(s), (*cluster.Node).Version); len(running) > 0 && running[0].Major() == 1 && running[0].Minor() < 13 {
			plan.Mode = policy.OnNode
		}
	}
	return plan
}

func unsupportedUpgrade(r *roll) (found []policy.Finding) {
	add := func(rule policy.Rule, severity policy.Verdict, message, remedy policy.Text) {
		found = append(found, policy.Finding{Rule: rule, Severity: severity, Message: message, Remedy: remedy, Fingerprint: policy.Digest(message)})
	}
	nodes := sim.Covered(r.Snapshot, r.Plan)
	if len(nodes) == 0 {
		add(NothingRolls, policy.Note, "The roller's node selector matches no node.", "Check the selector, if nodes were meant to roll.")
	} else if len(r.Turns) == 0 {
		add(NothingRolls, policy.Note, policy.Say("No node is behind %s, so none rolls.", policy.Quote(r.Plan.Target)), "To judge the next bump from a terminal, give `--target-version`.")
	}
	if !r.Plan.Behaviour().Drain.Enabled {
		add(NoDrain, policy.Note, "The roller is set not to drain, so no budget is consulted before a node restarts.", "Turn its drain on if the budgets should protect their pods.")
	}
	target, err := semver.NewVersion(r.Plan.Target)
	if err != nil {
		return found
	}
	to := policy.Quote(r.Plan.Target)
	limits, known := talosLimits[target.Minor()]
	if known = known && target.Major() == 1; !known {
		add(UpgradePath, policy.Note, policy.Say("draingate does not know which Talos and Kubernetes versions %s supports.", to), "Check Talos's support matrix.")
	}

	if running := versions(nodes, (*cluster.Node).Version); len(running) > 0 {
		oldest, newest := running[0], running[len(running)-1]
		stepwise := policy.Say("Upgrade one minor at a time: go to the last patch of 1.%d first.", oldest.Minor()+1)
		switch {
		case known && oldest.Minor() < limits.oldestTalos:
			add(UpgradePath, policy.Blocked, policy.Say("Talos %s refuses to upgrade a node from %s; it takes 1.%d or later.", to, policy.Quote(oldest.Original()), limits.oldestTalos), stepwise)
		case oldest.Major() == target.Major() && oldest.Minor()+1 < target.Minor():
			add(UpgradePath, policy.Risky, policy.Say("Going from %s to %s skips a minor version, which Talos does not test.", policy.Quote(oldest.Original()), to), stepwise)
		}
		down := policy.Say("%s is a downgrade from %s", to, policy.Quote(newest.Original()))
		switch {
		case !newest.GreaterThan(target):
		case r.Plan.Behaviour().SkipsDowngrades:
			add(UpgradePath, policy.Note, down+", which the roller skips, so the pin and the nodes will differ.", "Pin the version that the nodes run.")
		case newest.Minor() > target.Minor()+1:
			add(UpgradePath, policy.Blocked, down+", and Talos goes back one minor version at most.", "Go back one minor version at a time.")
		case newest.Minor() > target.Minor():
			add(UpgradePath, policy.Risky, down+", across a minor version.", "Check that the machine configuration uses nothing that the older version lacks.")
		default:
			add(UpgradePath, policy.Note, down+".", "Nothing, if that is meant.")
		}
	}

	for _, kubernetes := range versions(nodes, kubeletVersion) {
		if f, ok := unsupportedKubernetes(target, kubernetes); ok && len(r.Turns) > 0 {
			return append(found, f)
		}
	}
	return found
}

func unsupportedKubernetes(talos, kubernetes *semver.Version) (policy.Finding, bool) {
	limits, known := talosLimits[talos.Minor()]
	f := policy.Finding{
		Rule: KubernetesUnsupported, Severity: policy.Blocked, Remedy: "Upgrade Kubernetes first, in a change of its own.",
		Message: policy.Say("Talos %s supports Kubernetes 1.%d to 1.%d, not %s.",
			policy.Quote(talos.Original()), limits.oldestKubernetes, limits.newestKubernetes, policy.Quote(kubernetes.Original())),
	}
	tooNew := kubernetes.Minor() > limits.newestKubernetes
	if tooNew {
		f.Remedy = "Choose a Talos version that supports it."
	}
	return f, known && talos.Major() == 1 && (tooNew || kubernetes.Minor() < limits.oldestKubernetes)
}
