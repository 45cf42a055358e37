package sim

import (
	"cmp"
	"slices"
	"time"
)

// What a node's turn is assumed to take until a roll has been measured.
const (
	AssumedDrain   = time.Minute
	AssumedRestart = 3 * time.Minute
)

// roll plays every turn. A node that stalls keeps its stuck pods and the roll
// goes on, so that later blockers are found as well.
func (w *World) roll(playout int) {
	nodes := w.order(playout)
	w.settle()
	for batch := range slices.Chunk(nodes, max(1, w.Plan.Parallel)) {
		w.Draining = slices.Clone(batch)
		var listed []*Pod
		for _, n := range batch {
			n.turn = &Turn{Node: n.Node, Start: w.Clock, Deleted: w.recycles(n)}
			w.result.Turns = append(w.result.Turns, n.turn)
			w.checkNode(n)
			w.setCordon(n, true)
			for _, controller := range w.controllers {
				controller.Cordoned(n)
			}
			listed = append(listed, w.list(n)...)
		}
		w.drain(listed)
		w.Clock += cmp.Or(w.Experience.Drain, AssumedDrain) + cmp.Or(w.Experience.Restart, AssumedRestart)
		for len(w.Draining) > 0 {
			w.restart(w.Draining[0])
		}
		if !w.luck.hurry {
			w.settle()
		}
	}
	w.settle()
	w.reportLosses()
	w.result.Duration = w.Clock
}

func (w *World) setCordon(n *Node, cordoned bool) {
	n.Cordoned = cordoned
	clear(w.scheduler.openDomains)
	w.scheduler.cordons++
}

// list picks the pods that the drain will wait for. It does so once: a pod that lands on the node later stays.
func (w *World) list(n *Node) (listed []*Pod) {
	drain, selector := w.roller.Drain, selectorOrAll(w.Plan.Drain.Pods)
	if !drain.Enabled {
		return nil
	}
	for _, p := range n.Pods {
		if !matches(selector, p.Labels) || p.owner.bare && drain.LeavesUnmanaged {
			continue
		}
		if cause := w.abortedBy(p); cause != nil {
			w.Report(n, cause, p)
		}
		if p.Stays() || p.health == stuck && drain.SkipsOverdue {
			continue
		}
		p.listed, listed = true, append(listed, p)
		if p.health != finished {
			n.turn.Evicted = append(n.turn.Evicted, Evicted{p.Pod, p.Workload()})
			w.checkFinalizers(p)
		}
	}
	w.exposedEvictions(n, listed)
	return listed
}

// drain evicts the listed pods, all at once and again and again, until they are gone or nothing can change.
func (w *World) drain(listed []*Pod) {
	for {
		progress := false
		shuffle(w.luck, listed)
		for _, p := range listed {
			if p.listed && w.evictable(p) {
				w.Delete(p)
				if progress = true; w.luck.interleave {
					w.settle()
				}
			}
		}
		progress = w.settle() || progress
		if listed = slices.DeleteFunc(listed, func(p *Pod) bool { return !p.listed }); len(listed) == 0 {
			return
		}
		if !progress && !w.restartEmptied(listed) && !w.waitOut(listed) {
			return
		}
	}
}

// settle lets controllers and the scheduler run until they have nothing to do.
func (w *World) settle() (changed bool) {
	for {
		again := w.createAndSchedule()
		for _, controller := range w.controllers {
			again = controller.Reconcile() || again
		}
		if !again {
			return changed
		}
		changed = true
	}
}

// restartEmptied brings back a node of a parallel batch that has drained while others have not.
func (w *World) restartEmptied(listed []*Pod) bool {
	for _, n := range w.Draining {
		if !slices.ContainsFunc(listed, func(p *Pod) bool { return p.On == n }) {
			w.restart(n)
			return true
		}
	}
	return false
}

// waitOut lets time clear one cause and reports true, or reports every cause as final.
func (w *World) waitOut(held []*Pod) bool {
	Sorted(held)
	causes := make(map[*Pod]*Cause, len(held))
	for _, p := range held {
		cause := w.explain(p)
		if cause.Clear != nil {
			w.Report(p.On, cause, p)
			cause.Clear()
			return true
		}
		causes[p] = cause
	}
	for _, p := range held {
		cause := causes[p]
		for hops := 0; causes[cause.Behind] != nil && hops < len(held); hops++ { // two pods may blame each other
			cause = causes[cause.Behind]
		}
		w.Report(p.On, cause, p)
		for _, also := range causes[p].Also {
			w.Report(p.On, also, p)
		}
		p.listed = false
	}
	return false
}

// restart reboots and uncordons a node, or deletes it.
func (w *World) restart(n *Node) {
	w.Draining = slices.DeleteFunc(w.Draining, func(other *Node) bool { return other == n })
	w.strandedByWebhooks(n)
	if n.turn.Deleted {
		n.Deleted = true
		clear(w.scheduler.domains)
		w.scheduler.deletions++
		for _, p := range slices.Clone(n.Pods) {
			if p.Stays() {
				p.put(nil, gone)
			}
		}
	} else {
		w.scheduler.freed, w.scheduler.emptiest = append(w.scheduler.freed, n), n
	}
	w.setCordon(n, n.Deleted)
	for _, controller := range w.controllers {
		controller.Restarted(n)
	}
}
