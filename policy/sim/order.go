package sim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// Covered returns the nodes that the plan applies to, by name.
func Covered(s *cluster.Snapshot, plan policy.Plan) []*cluster.Node {
	selector := selectorOrAll(plan.Selector)
	return slices.DeleteFunc(Sorted(cluster.Nodes.In(s)), func(n *cluster.Node) bool { return !matches(selector, n.Labels) })
}

// Behind reports whether the roller would change the node's version.
func Behind(n *cluster.Node, plan policy.Plan) bool {
	running, err := semver.NewVersion(n.Version())
	target, targetErr := semver.NewVersion(plan.Target)
	if err != nil || targetErr != nil {
		return true
	}
	return running.LessThan(target) || running.GreaterThan(target) && !plan.Behaviour().SkipsDowngrades
}

func autoscaled(n *cluster.Node) bool {
	_, is := n.Labels["ksail.io/autoscaled"]
	return is
}

// rolled returns the nodes that the roll drains, by name.
func rolled(s *cluster.Snapshot, plan policy.Plan) []*cluster.Node {
	nodes, roller := Covered(s, plan), plan.Behaviour()
	if plan.Change != 0 {
		return nodes
	}
	outside := func(n *cluster.Node) bool { return roller.RecyclesAutoscaled && autoscaled(n) }
	redrain := roller.RedrainsDone && slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return Behind(n, plan) && !outside(n) })
	return slices.DeleteFunc(nodes, func(n *cluster.Node) bool { return !Behind(n, plan) && (!redrain || outside(n)) })
}

// recycles reports whether the node is deleted after its drain. A new version is a new boot image too.
func (w *World) recycles(n *Node) bool {
	return w.roller.RecyclesAutoscaled && autoscaled(n.Node) && (w.Plan.Change != policy.Reboot || w.Plan.Target != "" && Behind(n.Node, w.Plan))
}

// order returns the nodes in the sequence in which the roller takes them.
func (w *World) order(playout int) []*Node {
	var nodes []*Node
	for _, n := range rolled(w.Snapshot, w.Plan) {
		nodes = append(nodes, w.nodes[n.Name])
	}
	if w.roller.Order == policy.Unpredictable && playout > 0 {
		shuffle(w.luck, nodes)
		return nodes
	}
	keys := make(map[*Node]string, len(nodes))
	for _, n := range nodes {
		keys[n] = w.sortKey(n)
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(keys[a], keys[b]) })
	return nodes
}

// sortKey is a digit for the node's group, then whatever orders the group ahead of the name.
func (w *World) sortKey(n *Node) string {
	group := "0"
	if n.ControlPlane() {
		group = "1"
	}
	switch {
	case w.roller.RecyclesAutoscaled && autoscaled(n.Node):
		return "2"
	case w.roller.Order == policy.WorkersFirstByAddress:
		return group + cmp.Or(address(n, corev1.NodeExternalIP), address(n, corev1.NodeInternalIP))
	case w.roller.Order != policy.OwnNodeFirstByName:
		return group
	case slices.ContainsFunc(n.Pods, func(p *Pod) bool { return p.Labels["app.kubernetes.io/name"] == string(w.Plan.Roller) && p.Running() }):
		return "0"
	}
	return "1"
}

// address is the node's IPv4 address of a type, or "".
func address(n *Node, kind corev1.NodeAddressType) string {
	for _, a := range n.Status.Addresses {
		if a.Type == kind && !strings.Contains(a.Address, ":") {
			return a.Address
		}
	}
	return ""
}
