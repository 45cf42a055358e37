package sim

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// best chooses among the nodes that fit, with kube-scheduler's default plugins and weights.
// Chance breaks ties, and stands in for what a snapshot does not show, such as cached images.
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
	if w.chance.suboptimalPlacement {
		jitter = 12
	}
	for i, n := range nodes {
		total[i] = roominess(s, n) + jitter*w.chance.Float64()
	}
	add(3, func(n *Node) float64 { return dislikes(s, n) }, func(raw, _, high float64) float64 { return -raw / high })
	if len(s.preferredNodeAffinity) > 0 {
		add(2, func(n *Node) float64 { return likes(s, n) }, func(raw, _, high float64) float64 { return raw / high })
	}
	if len(s.preferredAffinity) > 0 {
		add(2, func(n *Node) float64 { return sum(s.preferredAffinity, n) },
			func(raw, low, high float64) float64 { return (raw - low) / (high - low) })
	}
	if weights, slack := crowding(s, nodes, make([]preference, 0, 4)); len(weights) > 0 {
		add(2, func(n *Node) float64 { return math.Round(sum(weights, n) + slack) },
			func(raw, low, high float64) float64 { return (high + low - raw) / high })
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

// nodePreference is a preferred term of a node affinity.
type nodePreference struct {
	*nodeSet
	weight float64
}

func likes(s *shape, n *Node) (total float64) {
	for _, preferred := range s.preferredNodeAffinity {
		if preferred.has(n) {
			total += preferred.weight
		}
	}
	return total
}

func dislikes(s *shape, n *Node) (count float64) {
	for i := range n.taints {
		if taint := &n.taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerates(s.spec.Tolerations, taint) {
			count++
		}
	}
	return count
}

// sum is what the pods near a node add to its score.
func sum(preferences []preference, n *Node) (total float64) {
	for _, p := range preferences {
		total += p.weight * float64(p.at(n))
	}
	return total
}

// crowding scores ScheduleAnyway constraints, by weights that grow with the nodes' number of domains. Lower is better.
func crowding(s *shape, nodes []*Node, weights []preference) (_ []preference, slack float64) {
	for _, sp := range s.preferredSpread {
		domains := 0
		for i, n := range nodes {
			sameDomain := func(other *Node) bool { return sp.domain[other.index] == sp.domain[n.index] }
			if sp.domain[n.index] != noDomain && (sp.perNode || !slices.ContainsFunc(nodes[:i], sameDomain)) {
				domains++
			}
		}
		if domains > 0 {
			weights, slack = append(weights, preference{sp.counter, math.Log(float64(domains + 2))}), slack+float64(sp.maxSkew-1)
		}
	}
	return weights, slack
}
