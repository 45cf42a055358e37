package sim

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// preemption is the pods that must leave a node to make room on it.
type preemption struct {
	node *Node
	// victims come most important first.
	victims []*Pod
	// violations counts the victims whose budget allows no disruption. The scheduler takes them if it must.
	violations int
}

// preempt deletes pods of lower priority so that p fits, and returns their node, or nil.
func (w *World) preempt(p *Pod) *Node {
	if p.shape.priority <= w.scheduler.lowestPriority || p.Spec.PreemptionPolicy == corev1.PreemptNever {
		return nil
	}
	var options []preemption
	for _, n := range w.candidates(p) {
		if option, ok := w.victimsOn(n, p); ok {
			if options = append(options, option); len(options) == wholeCluster {
				break
			}
		}
	}
	if len(options) == 0 {
		return nil
	}
	shuffle(w.luck, options)
	choice := slices.MinFunc(options, func(a, b preemption) int {
		return cmp.Or(a.violations-b.violations, cmp.Compare(a.highest(), b.highest()), len(a.victims)-len(b.victims))
	})
	victims := choice.victims
	if other := options[len(options)-1]; w.luck.erratic && other.node != choice.node {
		// A pod that is tried again while its victims are still stopping may end up on another node.
		victims = append(victims, other.victims...)
	}
	for _, victim := range victims {
		if victim.Stays() { // its DaemonSet makes another, which cannot get back in
			victim.put(nil, gone)
			continue
		}
		if victim.state == bound { // or its Job has just failed
			w.Delete(victim)
		}
	}
	return choice.node
}

func (o preemption) highest() int32 {
	return slices.MaxFunc(o.victims, func(a, b *Pod) int { return cmp.Compare(a.shape.priority, b.shape.priority) }).shape.priority
}

// victimsOn takes every lesser pod off the node, then puts back as many as still leave room.
func (w *World) victimsOn(n *Node, p *Pod) (option preemption, ok bool) {
	var lesser []*Pod
	for _, other := range n.Pods {
		if other.Running() && other.health != stuck && other.shape.priority < p.shape.priority {
			lesser = append(lesser, other)
		}
	}
	if len(lesser) == 0 || !w.probe(p).test(n).curable() {
		return option, false
	}
	shuffle(w.luck, lesser)
	slices.SortStableFunc(lesser, func(a, b *Pod) int { return cmp.Compare(b.shape.priority, a.shape.priority) })

	var protected, others []*Pod
	spent := map[*Budget]int{}
	for _, other := range lesser {
		violates := false
		for _, b := range other.Budgets() {
			spent[b]++
			violates = violates || spent[b] > b.Allowed()
		}
		if violates {
			protected = append(protected, other)
		} else {
			others = append(others, other)
		}
	}

	// A trial is no move, so it goes round put.
	setState := func(other *Pod, state podState) { other.change(func() { other.state = state }) }
	for _, other := range lesser {
		setState(other, gone)
	}
	option.node, ok = n, w.probe(p).test(n) == fits
	for i, other := range slices.Concat(protected, others) {
		if setState(other, bound); ok && w.probe(p).test(n) != fits {
			setState(other, gone)
			if option.victims = append(option.victims, other); i < len(protected) {
				option.violations++
			}
		}
	}
	for _, victim := range option.victims {
		setState(victim, bound)
	}
	return option, ok
}
