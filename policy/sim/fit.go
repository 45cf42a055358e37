package sim

import (
	"cmp"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/draingate/draingate/policy/cluster"
)

// filterFailure is the filter of kube-scheduler that a node fails, in the order in which they are tried.
type filterFailure int8

const (
	fits filterFailure = iota
	nodeUnavailable
	nodeAffinity
	volumeAffinity
	untoleratedTaint
	hostPort
	insufficientResources
	podAntiAffinity
	podAffinity
	topologySpread
)

// curable reports whether removing pods from the node could help.
func (f filterFailure) curable() bool { return f >= hostPort && f != podAffinity }

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// eligible are the nodes that could take the pod if they were empty and open.
func (w *World) eligible(p *Pod) *nodeSet { return w.intersect(p.shape.eligible, p.reach) }

// filter says why a node does not take the pod. The floors of its spread constraints must be up to date.
func (w *World) filter(p *Pod, n *Node) filterFailure {
	switch s := p.shape; {
	case n.Deleted || !n.ready:
		return nodeUnavailable
	case s.selected != nil && !s.selected.has(n):
		return nodeAffinity
	case p.reach != nil && !p.reach.has(n):
		return volumeAffinity
	case !s.eligible.has(n):
		return untoleratedTaint
	}
	failure, _ := w.filterEligible(p, n)
	return failure
}

// filterEligible is filter for an eligible node. If only a pod's leaving the node can
// change a refusal, it says where to remember that. Otherwise what happens elsewhere may.
func (w *World) filterEligible(p *Pod, n *Node) (filterFailure, *refusals) {
	s := p.shape
	switch {
	case n.Deleted || !n.ready:
		return nodeUnavailable, nil
	case n.Cordoned && !s.toleratesCordon:
		return untoleratedTaint, nil
	case len(s.ports) > 0 && takenPort(s, n) != 0:
		return hostPort, &s.portTaken
	case shortage(s, n).value > 0:
		return insufficientResources, &s.full
	case p.tenant != nil && w.hostsRival(n, p.tenant, preemptsNothing):
		return podAntiAffinity, &p.tenant.taken
	}
	for _, t := range s.requiredAntiAffinity {
		if t.selected.at(n) > 0 {
			return podAntiAffinity, t.selected.ifPerNode(&t.selected.taken)
		}
	}
	for _, c := range p.repelledBy {
		if c.at(n) > 0 {
			return podAntiAffinity, c.ifPerNode(&c.taken)
		}
	}
	for _, c := range s.requiredAffinity {
		if c.domain[n.index] == noDomain || c.at(n) == 0 && !p.startsGroup() {
			return podAffinity, nil
		}
	}
	for _, sp := range s.requiredSpread {
		if sp.domain[n.index] == noDomain || sp.at(n)+sp.self-sp.floor > sp.maxSkew {
			return topologySpread, sp.ifPerNode(&sp.skewed)
		}
	}
	return fits, nil
}

func (t *topology) ifPerNode(r *refusals) *refusals {
	if t.perNode {
		return r
	}
	return nil
}

// knownRefusals lists, up to date, every place where filterEligible may remember a refusal of the pod.
// The list stays valid until the next call.
func (w *World) knownRefusals(p *Pod, despitePreemption bool) []*refusals {
	s := p.shape
	known := append(w.scheduler.known[:0], &s.full)
	if len(s.ports) > 0 {
		known = append(known, &s.portTaken)
	}
	if p.tenant != nil {
		known = append(known, &p.tenant.taken)
	}
	for _, t := range s.requiredAntiAffinity {
		known = append(known, &t.selected.taken)
	}
	for _, c := range p.repelledBy {
		known = append(known, &c.taken)
	}
	for _, sp := range s.requiredSpread {
		known = append(known, &sp.skewed)
	}
	for i := range known {
		if despitePreemption {
			known[i] = known[i].despitePreemption(p.shape.priority)
		}
		w.refresh(known[i])
	}
	w.scheduler.known = known
	return known
}

func (s *shape) findFloors() {
	for _, sp := range s.requiredSpread {
		sp.findFloor()
	}
}

// startsGroup reports whether the pod is the first of a group that it has an affinity for.
func (p *Pod) startsGroup() bool {
	return !slices.ContainsFunc(p.shape.requiredAffinity, func(c *counter) bool { return c.occupied > 0 || !slices.Contains(p.counters, c) })
}

func tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, taint, true)
}

// untolerated returns a taint, other than the cordon's, that keeps the pod off the node, or nil.
func untolerated(tolerations []corev1.Toleration, n *Node) *corev1.Taint {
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
