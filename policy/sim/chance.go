package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// chance is how one playout settles what a real roll leaves open.
type chance struct {
	*rand.Rand
	// unlucky has pods with a budget come last for the room that there is, and nodes roll in reverse where the roller has no order.
	unlucky bool
	// scheduleBetweenEvictions places a replacement before the next eviction is tried.
	scheduleBetweenEvictions bool
	// drainBeforeSettling starts a drain before waiting pods have noticed the last uncordon.
	drainBeforeSettling bool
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
	if c.ordinary {
		c.scheduleBetweenEvictions, c.drainBeforeSettling = c.IntN(2) == 0, c.IntN(3) == 0
	}
	return c
}

func shuffle[T any](c chance, items []T) {
	c.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

// arrange puts pods that race each other in an order.
func (w *World) arrange(pods []*Pod) {
	if shuffle(w.chance, pods); w.chance.unlucky {
		slices.SortStableFunc(pods, func(a, b *Pod) int { return cmp.Compare(min(1, len(a.budgets)), min(1, len(b.budgets))) })
	}
}

// Pick returns one of several things between which a controller is free to choose.
func Pick[T any](w *World, choices []T) T { return choices[w.chance.IntN(len(choices))] }
