package sim

import (
	"cmp"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/draingate/draingate/policy/cluster"
)

// misfit is the filter of kube-scheduler that a node fails. The order is that of the tests.
type misfit int8

const (
	fits misfit = iota
	unavailable
	unselected
	unreachable
	tainted
	portTaken
	lacking
	repelled
	alone
	skewed
)

// curable reports whether removing pods from the node could help.
func (m misfit) curable() bool { return m >= portTaken && m != alone }

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// probe tests nodes for one pod, with the counts of other pods taken once.
type probe struct {
	pod           *Pod
	avoid, follow []*tally
	// first is set when the pod may start a group that it has an affinity for.
	first  bool
	spread []*tally
	floors []int32
}

// probe stays valid until the next call.
func (w *World) probe(p *Pod) *probe {
	w.prepare(p)
	w.scheduler.talliesInUse = 0
	pr := &w.scheduler.probe
	*pr = probe{pod: p, avoid: pr.avoid[:0], follow: pr.follow[:0], spread: pr.spread[:0], floors: pr.floors[:0], first: true}
	for _, t := range p.shape.avoid {
		pr.avoid = append(pr.avoid, w.tally(t.topology, t.pods, nil))
	}
	for _, t := range p.repelledBy {
		pr.avoid = append(pr.avoid, w.tally(t.topology, t.holders, func(holder *Pod) bool { return slices.Contains(holder.shape.avoid, t) }))
	}
	for _, t := range p.shape.follow {
		found := w.tally(t.topology, t.pods, nil)
		pr.follow, pr.first = append(pr.follow, found), pr.first && len(found.touched) == 0 && slices.Contains(t.pods, p)
	}
	for _, sp := range p.shape.spread {
		found := w.tally(sp.topology, sp.pods, func(other *Pod) bool { return other.health != stuck && sp.counts(other.On) })
		pr.spread, pr.floors = append(pr.spread, found), append(pr.floors, w.floor(sp, found))
	}
	return pr
}

func (pr *probe) test(n *Node) misfit {
	p, s := pr.pod, pr.pod.shape
	switch {
	case n.Deleted || !n.ready:
		return unavailable
	case !inAll(s.selected, n):
		return unselected
	case !inAll(p.reach, n):
		return unreachable
	case untolerated(s.spec.Tolerations, n) != nil:
		return tainted
	case len(s.ports) > 0 && takenPort(s, n) != 0:
		return portTaken
	case shortage(s, n).value > 0:
		return lacking
	}
	for _, t := range pr.avoid {
		if t.at(n) > 0 {
			return repelled
		}
	}
	for _, t := range pr.follow {
		if t.domain[n.index] == noDomain || t.at(n) == 0 && !pr.first {
			return alone
		}
	}
	for i, t := range pr.spread {
		if sp := s.spread[i]; t.domain[n.index] == noDomain || t.at(n)+sp.self-pr.floors[i] > sp.maxSkew {
			return skewed
		}
	}
	return fits
}

func tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, taint, true)
}

// untolerated returns a taint that keeps the pod off the node, or nil.
func untolerated(tolerations []corev1.Toleration, n *Node) *corev1.Taint {
	if n.Cordoned && !tolerates(tolerations, &cordonTaint) {
		return &cordonTaint
	}
	for i := range n.taints {
		if taint := &n.taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(tolerations, taint) {
			return taint
		}
	}
	return nil
}

// shortage is the first resource of which the node has too little, and by how much.
func shortage(s *shape, n *Node) amount {
	for _, request := range s.requests {
		if short := n.requested[request.resource] + request.value - n.capacity[request.resource]; short > 0 {
			return amount{request.resource, short}
		}
	}
	return amount{}
}

// takenPort is a host port of the pod that is in use on the node, or 0.
func takenPort(s *shape, n *Node) int32 {
	for _, other := range n.Pods {
		for _, theirs := range other.shape.ports {
			if other.Running() && slices.ContainsFunc(s.ports, func(ours cluster.Port) bool { return clash(ours, theirs) }) {
				return theirs.HostPort
			}
		}
	}
	return 0
}

func clash(a, b cluster.Port) bool {
	const anyAddress = "0.0.0.0"
	addressA, addressB := cmp.Or(a.HostIP, anyAddress), cmp.Or(b.HostIP, anyAddress)
	return a.HostPort == b.HostPort && cmp.Or(a.Protocol, corev1.ProtocolTCP) == cmp.Or(b.Protocol, corev1.ProtocolTCP) &&
		(addressA == addressB || addressA == anyAddress || addressB == anyAddress)
}
