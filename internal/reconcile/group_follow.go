package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
)

// followPatience is how long a group waits for a ruling on the one ahead, before it is judged by itself.
const followPatience = time.Minute

// A group's branch names only its parent commit. These let neighbours find each other without asking GitHub.
var (
	groupsByHead   = store.State[queue.Key]{Kind: "group-by-head", Expires: true}
	groupsByParent = store.State[queue.Key]{Kind: "group-by-parent", Expires: true}
)

// introduce makes the group known to its neighbours.
func (g *groupPass) introduce(ctx context.Context) error {
	return errors.Join(
		groupsByHead.Put(ctx, g.Store, g.site.id()+g.key.Head, g.key, g.Now()),
		groupsByParent.Put(ctx, g.Store, g.site.id()+g.branch.Parent+">"+g.key.Head, g.key, g.Now()),
	)
}

// ahead finds the group that this one was built on.
func (g *groupPass) ahead(ctx context.Context) (queue.Key, bool, error) {
	if key, found, err := groupsByHead.Get(ctx, g.Store, g.site.id()+g.branch.Parent); found || err != nil {
		return key, found, err
	}
	entries, err := g.site.github.Queue(ctx, g.branch.Base)
	if i := slices.IndexFunc(entries, func(e gh.QueueEntry) bool { return e.Head == g.branch.Parent }); i >= 0 {
		return g.site.groupKey(g.branch.Base, entries[i]), true, nil
	}
	return queue.Key{}, false, optional(err)
}

// follow notes the rolling pull requests ahead. A group with no roll of its own takes their ruling, or waits for it.
func (g *groupPass) follow(ctx context.Context, rolls bool) (followed bool, err error) {
	key, found, err := g.ahead(ctx)
	if !found && rolls {
		return false, nil // its own verdict does not depend on them
	} else if !found {
		return false, err
	}
	ahead, _, err := groups.Get(ctx, g.Store, g.site.commit(key.Number, key.Head))
	if err != nil {
		return false, err
	}
	if g.record.Ahead = ahead.Ahead; ahead.Rolls {
		g.record.Ahead = append(g.record.Ahead, key.Number)
	}
	if deadline := g.record.Seen.Add(followPatience); !rolls && ahead.Ruling.State == "" && g.Now().Before(deadline) {
		g.timers.remind(g.key, deadline)
		return true, g.Queue.Add(ctx, key) // which then wakes this one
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
	behind, err := groupsByParent.List(ctx, g.Store, g.site.id()+g.key.Head+">")
	if err != nil {
		return err
	}
	return g.Queue.Add(ctx, behind...)
}
