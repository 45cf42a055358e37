package sim

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// Pod is a pod and, once that is evicted, each of its replacements in turn.
type Pod struct {
	*cluster.Pod
	// Labels are the pod's labels now. Operators change them through Relabel.
	Labels map[string]string
	// On is its node, or nil.
	On *Node

	// The next four are for operators to set.

	// Modelled says that draingate knows how the pod's operator behaves.
	Modelled bool
	// Guarded refuses the pod's eviction until the operator says otherwise.
	Guarded bool
	// Home is the only node that the pod runs on. It comes back when that is uncordoned.
	Home *Node
	// Uncreated says why the operator is not creating the pod's replacement, if it is not.
	Uncreated func() *Cause

	state   podState
	health  health
	owner   *workload
	shape   *shape
	budgets []*Budget
	quotas  []*quota
	// repelledBy are the anti-affinity terms, of any pod, that select this one.
	repelledBy []*term
	// reach are the node sets that its volumes confine it to.
	reach []*nodeSet
	// next and nextHealth are what its replacement will be like.
	next       *shape
	nextHealth health
	// lives counts replacements; moves counts every binding and unbinding.
	lives, moves int
	// listed is set while the current drain waits for the pod.
	listed bool
	// barred is set when the real scheduler refuses it for a reason that this one does not know.
	barred bool
	tried  attempt
}

type podState int8

const (
	gone    podState = iota // deleted, and nothing will replace it
	refused                 // deleted, and its replacement could not be created so far
	wanted                  // on its way out, with its replacement to come
	pending                 // created, with no node
	bound
)

// Healthy reports whether a budget counts the pod.
func (p *Pod) Healthy() bool { return p.state == bound && p.health == fine }

// Pending reports whether the pod exists and is in the phase Pending.
func (p *Pod) Pending() bool {
	return p.state == pending || p.state == bound && p.health != fine && p.Status.Phase == corev1.PodPending
}

// Running reports whether the pod takes up room on a node.
func (p *Pod) Running() bool { return p.state == bound && p.health != finished }

// spent reports whether the pod is only what is left of one that has ended, or that another has taken over from.
func (p *Pod) spent() bool {
	return p.health == finished || p.health == stuck && !p.owner.keepsIdentity
}

func (p *Pod) uncreated() bool { return p.state == wanted || p.state == refused }

// Replaced reports whether the roll has already removed the snapshot's pod.
func (p *Pod) Replaced() bool { return p.lives > 0 }

// Workload is the "namespace/name" of what a person would edit to change the pod.
func (p *Pod) Workload() string { return p.owner.ref }

func (w *World) addPods() {
	pods := Sorted(cluster.Pods.In(w.Snapshot))
	if len(pods) == 0 && w.expectsPods() {
		w.Need("Workloads or budgets have pods", cluster.Pods.Kind)
	}
	all, owners := make([]Pod, len(pods)), newOwners(w)
	for i, pod := range pods {
		p := &all[i]
		*p = Pod{Pod: pod, Labels: pod.Labels, owner: owners.of(pod), state: pending}
		node := w.nodes[pod.Spec.NodeName]
		p.health = w.healthOf(pod, node)
		switch {
		case pod.Terminating() && p.health != stuck, node == nil && pod.Spec.NodeName != "", p.health == finished && p.owner.stateful:
			if !p.owner.keepsIdentity {
				continue // about to vanish, and already replaced if it ever will be
			}
			p.state, p.health = wanted, starting
		case node != nil:
			p.state, p.On = bound, node
		case pod.Finished():
			continue
		}
		p.owner.pods = append(p.owner.pods, p)
		w.Pods = append(w.Pods, p)
		if p.state != bound {
			w.waiting = append(w.waiting, p)
		}
	}
	w.index = podIndex{pods: w.Pods}
	for _, owner := range owners.all {
		owner.foresee(w.luck)
	}
}

func (w *World) expectsPods() bool {
	workloads := slices.Concat(cluster.ReplicaSets.In(w.Snapshot), cluster.StatefulSets.In(w.Snapshot))
	return slices.ContainsFunc(workloads, func(l *cluster.Workload) bool { return scaleOf(l.Spec.Replicas).replicas > 0 }) ||
		slices.ContainsFunc(cluster.Deployments.In(w.Snapshot), func(d *cluster.Deployment) bool { return scaleOf(d.Spec.Replicas).replicas > 0 }) ||
		slices.ContainsFunc(cluster.Budgets.In(w.Snapshot), func(b *cluster.Budget) bool { return b.Status.ExpectedPods > 0 })
}

// count adds the pod to, or takes it from, every sum that depends on its state.
func (p *Pod) count(sign int) {
	if p.state < wanted {
		return
	}
	for _, b := range p.budgets { // a terminating pod keeps its controller's size in the sum
		b.count(p, sign)
	}
	if p.state == wanted {
		return
	}
	for _, q := range p.quotas {
		q.count(p, sign)
	}
	if p.Running() {
		p.On.hold(p.shape, int64(sign))
	}
}

// change is the only way in which a pod's state changes, so that the sums follow.
func (p *Pod) change(edit func()) {
	p.count(-1)
	edit()
	p.count(+1)
}

// put moves the pod to a node or, with nil, off its node and into the given state.
func (p *Pod) put(node *Node, state podState) {
	p.change(func() {
		if p.On != nil {
			p.On.Pods = slices.DeleteFunc(p.On.Pods, func(other *Pod) bool { return other == p })
		}
		if p.On, p.state = node, state; node != nil {
			node.Pods = append(node.Pods, p)
		}
	})
	p.moves++
}

// Delete removes a pod, whatever its budget says, and lets its controller replace it.
func (w *World) Delete(p *Pod) {
	if p.On != nil {
		w.scheduler.freed = append(w.scheduler.freed, p.On)
	}
	replaced := p.health != finished && p.owner.replaces(p)
	p.put(nil, gone)
	p.listed, p.tried = false, attempt{}
	p.lives++
	if replaced {
		p.change(func() { p.state, p.health, p.shape = wanted, p.nextHealth, p.next })
		w.waiting = append(w.waiting, p)
	} else if p.owner.job && p.health != finished {
		w.failJob(p.owner)
	}
}

// Recreate replaces a finished pod, as an operator does whose pods are meant to run for ever.
func (w *World) Recreate(p *Pod) {
	p.put(nil, gone)
	p.change(func() { p.state, p.health, p.nextHealth = wanted, fine, fine })
	if !slices.Contains(w.waiting, p) {
		w.waiting = append(w.waiting, p)
	}
}

// Relabel sets a label, which may move the pod from one budget to another.
func (w *World) Relabel(p *Pod, key, value string) {
	p.change(func() {
		p.Labels = maps.Clone(p.Labels)
		p.Labels[key] = value
		for _, b := range p.budgets {
			b.Pods = slices.DeleteFunc(b.Pods, func(other *Pod) bool { return other == p })
		}
		p.budgets = nil
		for _, b := range w.Budgets {
			if b.Namespace == p.Namespace && matches(b.selector, p.Labels) {
				b.Pods, p.budgets = append(b.Pods, p), append(p.budgets, b)
			}
		}
	})
}

// Budgets are those that select the pod now.
func (p *Pod) Budgets() []*Budget {
	return slices.DeleteFunc(slices.Clone(p.budgets), func(b *Budget) bool { return b.Off })
}

// DropVolumes lets the pod run where its present volumes are not, as a fresh clone can.
func (p *Pod) DropVolumes() { p.reach, p.tried = nil, attempt{} }

// Held reports whether the current drain is still waiting for the pod.
func (p *Pod) Held() bool { return p.listed }

// Unwell returns the first of the pods that is not healthy, or nil.
func Unwell(pods []*Pod) *Pod {
	if i := slices.IndexFunc(pods, func(p *Pod) bool { return !p.Healthy() }); i >= 0 {
		return pods[i]
	}
	return nil
}

// Leaving iterates over the pods that the current drain is still waiting for.
func (w *World) Leaving() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, n := range w.Draining {
			for _, p := range slices.Clone(n.Pods) {
				if p.listed && !yield(p) {
					return
				}
			}
		}
	}
}

// Successors returns the pods that could take over from one on a draining node: healthy, and on an open node.
func Successors(pods []*Pod) []*Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *Pod) bool { return !p.Healthy() || !p.On.Open() })
}

// Any reports whether one of the pods is healthy, as an operator needs one of its own to be.
func Any(pods []*Pod) bool { return slices.ContainsFunc(pods, (*Pod).Healthy) }

// name is how a sentence refers to the pod: a replacement's own name is not known.
func (p *Pod) name() policy.Text {
	if p.Replaced() && !p.owner.keepsIdentity {
		return policy.Say("a pod of %s", policy.Name(p.Workload()))
	}
	return policy.Name(p.Ref())
}
