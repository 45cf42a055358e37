package sim

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// spread is a topology spread constraint.
type spread struct {
	*counter
	maxSkew, minDomains int32
	// self is 1 when the pod counts towards its own constraint.
	self int32
	// skewed are nodes known to break the constraint while the emptiest domain has no more than floor pods.
	skewed refusals
	floor  int32
}

// spreadNodes are the nodes that a required constraint counts, and their tally by domain.
type spreadNodes struct {
	domains tally
	// A node counts when it has every key of the pod's constraints, is within the set, and is not cordoned if that matters.
	keys          []*topology
	within        *nodeSet
	skipsCordoned bool
}

func (s *spreadNodes) has(n *Node) bool {
	return !n.Deleted && (!n.Cordoned || !s.skipsCordoned) && (s.within == nil || s.within.has(n)) &&
		!slices.ContainsFunc(s.keys, func(t *topology) bool { return t.domain[n.index] == noDomain })
}

func (s *spreadNodes) count(n *Node, sign int) {
	if s.has(n) {
		s.domains.add(n, sign)
	}
}

func (w *World) addSpread(p *Pod, s *shape) {
	for _, c := range s.spec.Spread {
		selector := w.selectorOf(p, corev1.PodAffinityTerm{LabelSelector: c.LabelSelector, MatchLabelKeys: c.MatchLabelKeys})
		sp := &spread{maxSkew: c.MaxSkew, minDomains: 1}
		if matches(selector, p.Labels) {
			sp.self = 1
		}
		if selector.Empty() { // the scheduler counts no pod for an empty selector
			selector = w.selectorOf(p, corev1.PodAffinityTerm{})
		}
		if c.MinDomains != nil {
			sp.minDomains = *c.MinDomains
		}
		if topology := w.topology(c.TopologyKey); c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			sp.counter, s.preferredSpread = w.counterOf(topology, nil, selector), append(s.preferredSpread, sp)
		} else {
			sp.counter, s.requiredSpread = w.counterOf(topology, w.spreadNodes(s, c), selector), append(s.requiredSpread, sp)
		}
	}
	if l := p.owner; len(s.spec.Spread) == 0 && l.source != nil && len(l.pods) > 1 {
		if l.defaultSpread == nil { // the scheduler's built-in constraints
			l.defaultSpread = []*spread{
				{counter: newCounter(w.topology(corev1.LabelHostname), l.pods, nil), maxSkew: 3},
				{counter: newCounter(w.topology(corev1.LabelTopologyZone), l.pods, nil), maxSkew: 5},
			}
		}
		s.preferredSpread = l.defaultSpread
	}
}

type spreadNodesKey struct {
	keys          string
	within        *nodeSet
	skipsCordoned bool
}

func (w *World) spreadNodes(s *shape, c corev1.TopologySpreadConstraint) *spreadNodes {
	key, keys := spreadNodesKey{keys: c.TopologyKey}, []*topology(nil)
	for _, other := range s.spec.Spread {
		if other.WhenUnsatisfiable != corev1.ScheduleAnyway {
			key.keys, keys = fmt.Sprintln(key.keys, other.TopologyKey), append(keys, w.topology(other.TopologyKey))
		}
	}
	if c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor {
		key.within = s.selected
	}
	if c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor {
		key.within, key.skipsCordoned = w.intersect(key.within, w.nodesTolerated(s.spec.Tolerations)), !s.toleratesCordon
	}
	return memo(w.scheduler.spreadNodes, key, func() *spreadNodes {
		among := &spreadNodes{tally{topology: w.topology(c.TopologyKey)}, keys, key.within, key.skipsCordoned}
		for _, n := range w.Nodes {
			among.count(n, +1)
		}
		w.scheduler.spreadsAmong = append(w.scheduler.spreadsAmong, among)
		return among
	})
}

// findFloor works out the number of pods in the emptiest domain. Unless taints are honoured, a cordoned node's domain counts.
func (sp *spread) findFloor() {
	var floor int32
	if domains := sp.among.domains.occupied; sp.occupied >= domains && domains >= int(sp.minDomains) && domains > 0 {
		floor = sp.lowest()
	}
	if floor > sp.floor {
		sp.skewed = refusals{}
	}
	sp.floor = floor
}

// setNode cordons, uncordons, deletes or adds a node, which changes what spread constraints count.
func (w *World) setNode(n *Node, cordoned, deleted bool) {
	if n.Cordoned == cordoned && n.Deleted == deleted {
		return
	}
	count := func(sign int) {
		for _, among := range w.scheduler.spreadsAmong {
			among.count(n, sign)
		}
		for _, p := range n.Pods {
			for _, c := range p.counters {
				if c.among != nil && p.Running() {
					c.count(p, sign)
				}
			}
		}
	}
	count(-1)
	arrivesOrLeaves := n.Deleted != deleted
	n.Cordoned, n.Deleted = cordoned, deleted
	count(+1)
	w.wake(&w.scheduler.cordonWatchers)
	if arrivesOrLeaves {
		w.wake(&w.scheduler.nodeWatchers)
	}
	if !deleted {
		w.scheduler.freed = append(w.scheduler.freed, n)
	}
}
