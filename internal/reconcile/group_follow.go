package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/draingate/draingate/internal/gh"
)

// followPatience is how long a group waits for a ruling on the one ahead, before it is judged by itself.
const followPatience = time.Minute

// follow notes the rolling pull requests ahead. A group with no roll of its own takes their ruling, or waits for it.
func (g *groupPass) follow(ctx context.Context, rolls bool) (followed bool, err error) {
	entries, err := g.site.github.Queue(ctx, g.branch.Base)
	i := slices.IndexFunc(entries, func(e gh.QueueEntry) bool { return e.Head == g.branch.Parent })
	if err != nil && rolls {
		return false, nil // its own verdict does not depend on them
	} else if i < 0 {
		return false, optional(err)
	}
	ahead, _, err := groups.Get(ctx, g.Store, g.site.commit(entries[i].Pull, entries[i].Head))
	if err != nil {
		return false, err
	}
	if g.record.Ahead = ahead.Ahead; ahead.Rolls {
		g.record.Ahead = append(g.record.Ahead, entries[i].Pull)
	}
	if deadline := g.record.Seen.Add(followPatience); !rolls && ahead.Ruling.State == "" && g.Now().Before(deadline) {
		g.timers.remind(g.key, deadline)
		return true, g.Queue.Add(ctx, g.site.groupKey(g.branch.Base, entries[i])) // which then wakes this one
	}
	if rolls || ahead.Ruling.State == "" || len(g.record.Ahead) == 0 {
		return false, nil
	}
	g.record.Ruling = ahead.Ruling
	g.record.Ruling.Ahead = g.record.Ahead[len(g.record.Ahead)-1]
	g.noteStart(judgementOf(g.record.Ruling, g.Now()))
	return true, nil
}

// wakeBehind tells the next group, which may follow this one, that the ruling has changed.
func (g *groupPass) wakeBehind(ctx context.Context) error {
	entries, err := g.site.github.Queue(ctx, g.branch.Base)
	i := slices.IndexFunc(entries, func(e gh.QueueEntry) bool { return e.Base == g.key.Head && e.Head != "" })
	if i < 0 {
		return optional(err)
	}
	return g.Queue.Add(ctx, g.site.groupKey(g.branch.Base, entries[i]))
}
