package sim

import (
	"math"
	"slices"
)

// topology divides the nodes into domains by the value of one label.
type topology struct {
	// domain has each node's domain, or noDomain when it lacks the label.
	domain []int32
	nodes  map[string][]*Node
	// perNode is set when each node is a domain of its own, as under the hostname label.
	perNode bool
}

const noDomain = -1

func (w *World) topology(key string) *topology {
	return memo(w.scheduler.topologies, key, func() *topology {
		t := &topology{domain: make([]int32, len(w.Nodes)), nodes: map[string][]*Node{}}
		for i, n := range w.Nodes {
			value, labelled := n.Labels[key]
			switch peers := t.nodes[value]; {
			case !labelled:
				t.domain[i] = noDomain
				continue
			case len(peers) > 0:
				t.domain[i] = t.domain[peers[0].index]
			default:
				t.domain[i] = int32(len(t.nodes))
			}
			t.nodes[value] = append(t.nodes[value], n)
		}
		t.perNode = len(t.nodes) == len(w.Nodes)
		return t
	})
}

// tally is a count in each domain of a topology.
type tally struct {
	*topology
	// Most tallies count a handful of pods, so they list each one's domain, until byDomain is worth its size.
	few, byDomain []int32
	// occupied is the number of domains with a count.
	occupied int
}

const mostListed = 16

func (t *tally) at(n *Node) int32 { return t.in(t.domain[n.index]) }

func (t *tally) in(domain int32) (count int32) {
	if t.byDomain != nil && domain != noDomain {
		return t.byDomain[domain]
	}
	for _, d := range t.few {
		if d == domain {
			count++
		}
	}
	return count
}

func (t *tally) add(n *Node, sign int) {
	domain := t.domain[n.index]
	if domain == noDomain {
		return
	}
	if before := int(t.in(domain)); before == 0 || before+sign == 0 {
		t.occupied += sign
	}
	if len(t.few) == mostListed {
		t.byDomain = make([]int32, len(t.nodes))
		for _, d := range t.few {
			t.byDomain[d]++
		}
		t.few = nil
	}
	switch last := len(t.few) - 1; {
	case t.byDomain != nil:
		t.byDomain[domain] += int32(sign)
	case sign > 0:
		t.few = append(t.few, domain)
	default:
		t.few[slices.Index(t.few, domain)] = t.few[last]
		t.few = t.few[:last]
	}
}

// lowest is the smallest count of any occupied domain.
func (t *tally) lowest() int32 {
	lowest := int32(math.MaxInt32)
	for _, domain := range t.few {
		lowest = min(lowest, t.in(domain))
	}
	for _, count := range t.byDomain {
		if count == 1 {
			return 1
		} else if count > 0 {
			lowest = min(lowest, count)
		}
	}
	return lowest
}

// counter is a tally of those of some pods that are running, which follows them as they move.
type counter struct {
	tally
	pods []*Pod
	// among limits a spread constraint's count to some nodes. It is nil for any other count.
	among *spreadNodes
	// taken are nodes known to have a count.
	taken refusals
	// watchers are pods with no node that may get one when the count changes.
	watchers []*Pod
}

func newCounter(t *topology, pods []*Pod, among *spreadNodes) *counter {
	c := &counter{tally: tally{topology: t}, pods: pods, among: among}
	for _, p := range pods {
		p.counters = append(p.counters, c)
	}
	return c
}

func (c *counter) count(p *Pod, sign int) {
	if c.among == nil || p.health != stuck && c.among.has(p.On) {
		c.add(p.On, sign)
	}
}
