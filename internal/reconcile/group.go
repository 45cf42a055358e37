package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/evidence"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
)

// groupPass is one look at a merge group.
type groupPass struct {
	*Reconciler
	site   site
	key    queue.Key
	branch gh.QueueBranch
	pull   gh.Pull
	record groupRecord
	rerun  bool
	// gone is set when the group has left the queue.
	gone bool
}

func (s site) groupKey(base string, entry gh.QueueEntry) queue.Key {
	key := s.key(queue.Group, entry.Pull)
	key.Head, key.Branch = entry.Head, fmt.Sprintf("gh-readonly-queue/%s/pr-%d-%s", base, entry.Pull, entry.Base)
	return key
}

func (r *Reconciler) group(ctx context.Context, s site, key queue.Key) error {
	branch, valid := gh.ParseQueueBranch(key.Branch)
	if !valid {
		return nil
	}
	g := &groupPass{Reconciler: r, site: s, key: key, branch: branch}
	id := s.commit(key.Number, key.Head)
	before, _, err := groups.Get(ctx, r.Store, id)
	if err != nil {
		return err
	}
	if g.rerun, _, err = reruns.Get(ctx, r.Store, id); err != nil {
		return err
	}
	if g.record = before; before.Head == "" {
		g.record = groupRecord{Head: key.Head, Parent: branch.Parent, Seen: r.Now()}
		if err := g.introduce(ctx); err != nil {
			return err
		}
	}
	// A pass stands, and most of a group's events come after it.
	if !before.answered() || !before.Ruling.State.Passes() || g.rerun {
		if err := g.answer(ctx, id); err != nil {
			return err
		}
	}
	// The pull request wakes a group that has no answer yet, so waking it back for nothing would never end.
	if g.gone || before.Head == "" || before.Shown != g.record.Shown || before.answered() && before.Rolls {
		return r.Queue.Add(ctx, s.key(queue.Pull, key.Number))
	}
	return nil
}

// answer rules on the group and publishes that. The ruling is stored first, so that a retry cannot reach another.
func (g *groupPass) answer(ctx context.Context, id string) (err error) {
	if g.pull, err = g.site.github.Pull(ctx, g.key.Number); gh.Unavailable(err) { // the commit says what rolls
		g.pull.Open = true
		g.pull.Repository, err = g.site.github.Repository(ctx)
	}
	if err != nil {
		return err
	}
	shown := g.record.Shown
	if !g.record.Ruling.State.Passes() {
		if err := g.rule(ctx); err != nil {
			return err
		}
	}
	want := checkFor(g.audience(g.site, g.pull.Repository), g.record.Ruling, g.key.Number)
	want.Rerun, want.Refresh = g.rerun, g.rerun
	g.record.Published = false
	if err := groups.Put(ctx, g.Store, id, g.record, g.Now()); err != nil || g.record.Ruling.State == "" {
		return err
	}
	wrote, err := g.site.github.PublishCheck(ctx, g.key.Head, want)
	if err != nil {
		return err
	}
	if wrote {
		g.logRuling(ctx, g.key, g.key.Head, g.record.Ruling)
	}
	g.record.Published, g.record.Shown = true, gist(g.record.Ruling)
	if shown != g.record.Shown {
		if err := g.wakeBehind(ctx); err != nil {
			return err
		}
	}
	if err := reruns.Delete(ctx, g.Store, id); err != nil {
		return err
	}
	return groups.Put(ctx, g.Store, id, g.record, g.Now())
}

// rule updates the record. It leaves it without a ruling if the group is gone, or must wait for the one ahead.
func (g *groupPass) rule(ctx context.Context) error {
	g.timers.forget(g.key)
	diff, err := g.diff(ctx)
	if errors.Is(err, gh.ErrNotFound) && !g.pull.Open {
		g.gone = true
		return nil
	}
	if err != nil {
		return err
	}
	t, err := g.trunkUnder(ctx, g.site, g.pull.Repository, g.branch.Base, diff)
	if err != nil {
		return err
	}
	whole, err := change(ctx, t, diff, g.key.Head)
	if err != nil {
		return err
	}
	if g.pull.Open && !whole.Rolls() && !g.record.Rolls {
		g.record.Ruling, err = g.noRoll(ctx, g.site, t, false)
		return err
	}

	queued, err := g.queueHistory(ctx)
	if err != nil {
		return err
	}
	if g.gone = g.left(queued); g.gone {
		return g.concludeLate(ctx, t)
	}
	own := whole
	if g.branch.Parent != diff.MergeBase && g.branch.Parent != g.pull.Head {
		// Only the branch's prefix is documented, so its suffix may name no commit.
		ownDiff, err := g.site.github.Compare(ctx, g.branch.Parent, g.key.Head)
		if err == nil {
			own, err = change(ctx, t, ownDiff, g.key.Head)
		}
		if optional(err) != nil {
			return err
		}
		if followed, err := g.follow(ctx, own.Rolls()); err != nil || followed {
			return err
		}
	}
	g.record.Rolls, g.record.From, g.record.To = own.Rolls(), own.From, own.Plan.Target
	return g.judge(ctx, t, whole, queued)
}

// diff is against the branch, not the parent: the commit would deploy every entry ahead as well.
func (g *groupPass) diff(ctx context.Context) (gh.Diff, error) {
	diff, err := g.site.github.Compare(ctx, g.branch.Base, g.key.Head)
	if !g.pull.Open || g.pull.Head == "" || !diff.Partial && !gh.Unavailable(err) {
		return diff, err
	}
	// With no entry ahead, it changes the files that its pull request does.
	own, ownErr := g.site.github.Changes(ctx, g.pull)
	if ownErr != nil || own.Base != g.branch.Parent {
		return diff, cmp.Or(ownErr, err)
	}
	own.MergeBase = own.Base
	return own, nil
}

// queueHistory is empty where it cannot be read. Only a pull request that has been queued before waits for it, since it may call for a hold.
func (g *groupPass) queueHistory(ctx context.Context) (gh.QueueHistory, error) {
	queued, unread := g.site.github.QueueHistory(ctx, g.key.Number)
	if optional(unread) == nil {
		return queued, nil
	}
	judged, err := groups.List(ctx, g.Store, g.site.commit(g.key.Number, ""))
	if err == nil && slices.ContainsFunc(judged, func(other groupRecord) bool { return other.Head != g.key.Head }) {
		err = unread
	}
	return queued, err
}

// left reports whether GitHub shows that the group is no more. Today's cluster says nothing of such a group's roll.
func (g *groupPass) left(queued gh.QueueHistory) bool {
	switch {
	case g.pull.Open && queued.Entry != nil && queued.Entry.Head == g.key.Head:
		return false
	case !g.pull.Open, slices.ContainsFunc(queued.Events, func(e gh.QueueEvent) bool { return e.Group == g.key.Head }):
		return true
	case queued.Entry != nil:
		return queued.Entry.Head != ""
	}
	return len(queued.Events) > 0 && queued.Events[len(queued.Events)-1].Removed
}

// concludeLate gives a check that was left open the result of the deploy that has ended its group.
func (g *groupPass) concludeLate(ctx context.Context, t trunk) error {
	if g.record.Ruling.State != gate.Open {
		return nil
	}
	deploy, err := g.deploy(ctx, t, g.record.Ruling.Reason == gate.Rolling)
	if err == nil && (deploy.Succeeded() || deploy.Failed()) {
		g.record.Ruling.Decision = gate.DecideGroup(gate.Group{Deploy: deploy})
	}
	return err
}

// noteStart keeps the first moment of each ruling, so that a pass which learns nothing leaves the ledger alone.
func (g *groupPass) noteStart(start *history.Judgement) {
	if g.record.Start == nil || g.record.Shown != gist(g.record.Ruling) {
		g.record.Start = start
	}
}

// judge weighs all that the group would deploy against the cluster.
func (g *groupPass) judge(ctx context.Context, t trunk, whole repo.Roll, queued gh.QueueHistory) error {
	pull, err := g.pullRecord(ctx, g.site, g.key.Number)
	if err != nil {
		return err
	}
	// Before the brief, so that a failure which this shows to be recorded is in it.
	recorded, err := g.Store.Attempts(ctx, store.Filter{Repository: g.site.name, Pull: g.key.Number})
	if err != nil {
		return err
	}
	seen := g.sight(ctx, g.site.cluster, g.rerun)
	b, err := g.brief(ctx, g.site, t, whole, g.branch.Base, g.key.Head, seen.Snapshot)
	if err != nil {
		return err
	}
	b.override, b.unticked = pull.override(g.pull.Head), evidence.Unticked(g.pull.Body)
	// An earlier attempt whose end is not in the ledger yet may call for a hold.
	removals := len(slices.DeleteFunc(slices.Clone(queued.Events), func(e gh.QueueEvent) bool { return !e.Removed }))
	b.otherRoll = b.otherRoll || removals > len(slices.DeleteFunc(recorded, func(a history.Attempt) bool { return a.Outcome == history.Queued }))

	before := g.record.Ruling
	if g.rerun {
		before.Decision = gate.Decision{}
	}
	usual := g.record.OutOfService
	if g.record.Start == nil {
		usual = pull.OutOfService
	}
	touched := func(snapshot *cluster.Snapshot) bool {
		return slices.ContainsFunc(gate.Survey(snapshot).OutOfService(), func(node string) bool { return !slices.Contains(usual, node) })
	}
	deploy, err := g.deploy(ctx, t, touched(seen.Snapshot) || before.Reason == gate.Rolling)
	if err != nil {
		return err
	}
	// No roll begins before its group's first judgement without a job to show for it.
	mayHaveBegun := before.State != "" || deploy.Role != ""
	look := func(snapshot *cluster.Snapshot) gate.Ruling {
		c, ruling := b.weigh(snapshot)
		ruling.Decision = gate.DecideGroup(gate.Group{Case: c, Before: before.Decision, Deploy: deploy, NodesNewlyOutOfService: mayHaveBegun && touched(snapshot)})
		if ruling.Decision == before.Decision && before.State != gate.Open {
			return before
		}
		return ruling
	}
	g.record.Ruling = look(seen.Snapshot)
	if g.record.Ruling.State == gate.Open {
		g.timers.watch(g.key, seen, g.record.Ruling, look)
	}
	if reason := g.record.Ruling.Reason; reason != gate.Rolling && reason != gate.Deployed && (before.State != gate.Failure || reason == gate.Overridden) {
		g.noteStart(b.judgement(g.record.Ruling, g.Now()))
		g.record.OutOfService = gate.Survey(seen.Snapshot).OutOfService()
	}
	return nil
}
