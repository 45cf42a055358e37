package sim

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// best chooses among the nodes that fit, with kube-scheduler's default plugins and weights.
// Luck breaks ties, and stands in for what a snapshot does not show, such as cached images.
func (w *World) best(p *Pod, nodes []*Node) *Node {
	if len(nodes) == 1 {
		return nodes[0]
	}
	s := p.shape
	var totalBuffer, rawBuffer [wholeCluster]float64
	total, raw := totalBuffer[:len(nodes)], rawBuffer[:len(nodes)]
	// add scores the nodes by a plugin, which then scales raw scores to 0..1 given their range.
	add := func(weight float64, score func(*Node) float64, scale func(raw, low, high float64) float64) {
		for i, n := range nodes {
			raw[i] = score(n)
		}
		if low, high := slices.Min(raw), slices.Max(raw); low != high {
			for i := range total {
				total[i] += weight * 100 * scale(raw[i], low, high)
			}
		}
	}

	jitter := 1.0 // in points of score
	if w.luck.erratic {
		jitter = 12
	}
	for i, n := range nodes {
		total[i] = roominess(s, n) + jitter*w.luck.Float64()
	}
	add(3, func(n *Node) float64 { return dislikes(s, n) }, func(raw, _, high float64) float64 { return -raw / high })
	if s.liking != nil {
		add(2, func(n *Node) float64 { return float64(s.liking.Score(n.api)) }, func(raw, _, high float64) float64 { return raw / high })
	}
	if len(s.lean) > 0 {
		add(2, w.leaning(s), func(raw, low, high float64) float64 { return (raw - low) / (high - low) })
	}
	if len(s.softSpread) > 0 {
		add(2, w.crowding(s, nodes), func(raw, low, high float64) float64 { return (high + low - raw) / high })
	}
	return nodes[slices.Index(total, slices.Max(total))]
}

// roominess is LeastAllocated plus BalancedAllocation.
func roominess(s *shape, n *Node) float64 {
	var free float64
	var used [2]float64
	for r := range used {
		capacity := float64(max(1, n.capacity[r]))
		free += max(0, 1-float64(n.load[r]+s.load[r])/capacity) / 2
		used[r] = float64(n.requested[r]) / capacity
	}
	for _, request := range s.requests {
		if request.resource <= memory {
			used[request.resource] += float64(request.value) / float64(max(1, n.capacity[request.resource]))
		}
	}
	if len(s.requests) == 1 { // balance is not scored for a pod that asks only for its slot
		return 100 * free
	}
	return 100 * (free + 1 - math.Abs(used[cpu]-used[memory])/2)
}

func dislikes(s *shape, n *Node) (count float64) {
	for i := range n.taints {
		if taint := &n.taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerates(s.spec.Tolerations, taint) {
			count++
		}
	}
	return count
}

// weighted is a tally that counts for so much a pod.
type weighted struct {
	*tally
	weight float64
}

func sum(terms []weighted, n *Node) (total float64) {
	for _, t := range terms {
		total += t.weight * float64(t.at(n))
	}
	return total
}

// leaning scores preferred affinity and anti-affinity.
func (w *World) leaning(s *shape) func(*Node) float64 {
	terms := make([]weighted, len(s.lean))
	for i, t := range s.lean {
		terms[i] = weighted{w.tally(t.topology, t.pods, nil), t.weight}
	}
	return func(n *Node) float64 { return sum(terms, n) }
}

// crowding scores ScheduleAnyway constraints; lower is better.
func (w *World) crowding(s *shape, nodes []*Node) func(*Node) float64 {
	terms, slack := make([]weighted, len(s.softSpread)), 0.0
	for i, sp := range s.softSpread {
		terms[i] = weighted{w.tally(sp.topology, sp.pods, nil), math.Log(float64(min(len(nodes), len(sp.nodes)) + 2))}
		if len(sp.nodes) > 0 {
			slack += float64(sp.maxSkew - 1)
		}
	}
	return func(n *Node) float64 { return math.Round(sum(terms, n) + slack) }
}
