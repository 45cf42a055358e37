package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// chance is how one playout settles what a real roll leaves open.
type chance struct {
	*rand.Rand
	// unlucky has the pods that a drain waits for come last for what room there is, and reverses a roll that has no fixed order.
	unlucky bool
	// budgetsDelay has the replacements of pods under a budget come after others: their eviction must first update that budget.
	budgetsDelay bool
	// inArrivalOrder has the scheduler keep up with new pods, so that priority puts none ahead.
	inArrivalOrder bool
	// suboptimalPlacement has the scheduler stray a little from its best choice.
	suboptimalPlacement bool
	// failuresRecur has a crashing pod's replacement crash too, though others of its template run.
	failuresRecur bool
	// ordinary is set after the first two playouts.
	ordinary bool
}

// chanceOf gives playout 0 the likeliest course and playout 1 an unlucky one. The rest are mixed.
func chanceOf(playout int) chance {
	c := chance{Rand: rand.New(rand.NewPCG(uint64(playout), 0)), unlucky: playout == 1, ordinary: playout > 1}
	c.failuresRecur, c.suboptimalPlacement = playout%4 == 1, playout%3 == 2
	c.inArrivalOrder = c.ordinary && c.IntN(2) == 0
	c.budgetsDelay = c.ordinary && c.IntN(3) == 0
	return c
}

func shuffle[T any](c chance, items []T) {
	c.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

// arrange puts pods in the order in which they reach the scheduler. A Deployment
// replaces a pod at once, and so before any controller that waits for the old pod to stop.
func (w *World) arrange(pods []*Pod) {
	lateness := func(p *Pod) (late int) {
		if p.owner.keepsIdentity {
			late = 2
		}
		if w.chance.budgetsDelay && len(p.budgets) > 0 ||
			w.chance.unlucky && slices.ContainsFunc(p.budgets, func(b *Budget) bool { return b.listed > b.evicted }) {
			late++
		}
		return late
	}
	shuffle(w.chance, pods)
	slices.SortStableFunc(pods, func(a, b *Pod) int {
		if w.chance.inArrivalOrder {
			return lateness(a) - lateness(b)
		}
		return cmp.Or(cmp.Compare(w.precedence(b), w.precedence(a)), lateness(a)-lateness(b))
	})
}

// Pick returns one of several things between which a controller is free to choose.
func Pick[T any](w *World, choices []T) T { return choices[w.chance.IntN(len(choices))] }
