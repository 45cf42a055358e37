package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy/history"
)

// keepLedger brings the pull request's attempts up to date with GitHub's timeline.
func (p *pullPass) keepLedger(ctx context.Context) error {
	stored, err := p.Store.Attempts(ctx, store.Filter{Repository: p.site.name, Pull: p.pull.Number})
	if err != nil {
		return err
	}
	judged, err := groups.List(ctx, p.Store, p.site.commit(p.pull.Number, ""))
	if err != nil {
		return err
	}
	// A commit cannot have been queued before it has had its check.
	if p.pull.Open && p.newHead() && !p.record.Rolls && len(stored)+len(judged) == 0 {
		return nil
	}
	p.attempts = stored
	queued, err := p.site.github.QueueHistory(ctx, p.pull.Number)
	switch p.recalled = gh.Unavailable(err); {
	case p.recalled:
		queued = p.recall(stored, judged)
	case err != nil && p.record.Rolls && len(stored)+len(judged) > 0:
		return err // it may be queued, and then its check must be left alone
	case err != nil:
		p.unfinished = err
	}
	if p.entry = queued.Entry; len(queued.Events) == 0 {
		return nil
	}
	// A log that will not download must keep neither an override nor an unrelated pull request from its check.
	if err := p.rebuildLedger(ctx, queued, stored, judged); err != nil {
		p.attempts, p.ledgerBehind, p.unfinished = stored, true, err
	}
	return nil
}

func (p *pullPass) rebuildLedger(ctx context.Context, queued gh.QueueHistory, stored []history.Attempt, judged []groupRecord) error {
	timeline := p.timeline(queued)
	known, err := p.knownGroups(ctx, timeline, stored, judged)
	if err != nil {
		return err
	}
	others, err := p.Store.Attempts(ctx, store.Filter{Repository: p.site.name, Rolling: true, Last: 50})
	if err != nil {
		return err
	}
	p.attempts = timeline.Attempts(known)
	for i := range p.attempts {
		a := &p.attempts[i]
		p.identify(a, stored, judged)
		if err := p.readGroups(ctx, a); err != nil {
			return err
		}
		a.Blame(others)
		if a.Rolls || a.LostToRoll() {
			a.Cluster = p.site.cluster
		}
		a.Settled = a.Outcome != history.Queued && !slices.ContainsFunc(a.Groups, func(g history.Group) bool { return !g.Done })
	}
	if sameJSON(stored, p.attempts) {
		return nil
	}
	if err := p.Store.PutAttempts(ctx, p.site.name, p.pull.Number, p.attempts); err != nil {
		return err
	}
	return p.announce(ctx, stored)
}

func (p *pullPass) timeline(queued gh.QueueHistory) history.Timeline {
	timeline := history.Timeline{Pushes: p.record.Pushes, Merged: p.pull.Merged}
	if !p.pull.Open {
		timeline.Closed = cmp.Or(p.pull.MergedAt, p.pull.ClosedAt, p.pull.UpdatedAt)
	}
	for _, event := range queued.Events {
		timeline.Moves = append(timeline.Moves, history.Move{At: event.At, Added: !event.Removed, Reason: string(event.Reason), By: event.Actor, Head: event.Group})
	}
	return timeline
}

// knownGroups gathers the pull request's merge groups from everywhere that one leaves a trace.
func (p *pullPass) knownGroups(ctx context.Context, timeline history.Timeline, stored []history.Attempt, judged []groupRecord) ([]history.Group, error) {
	known := map[string]history.Group{}
	note := func(head string, existed time.Time) {
		if group := known[head]; head != "" && (group.Built.IsZero() || existed.Before(group.Built)) {
			group.Head, group.Built = head, existed
			known[head] = group
		}
	}
	for _, a := range stored {
		for _, group := range a.Groups {
			group.Runs = slices.Clone(group.Runs)
			known[group.Head] = group
		}
	}
	for _, record := range judged {
		note(record.Head, record.Seen)
		group := known[record.Head]
		group.Start, group.Ahead = cmp.Or(record.Start, group.Start), record.Ahead
		known[record.Head] = group
	}
	for _, move := range timeline.Moves {
		note(move.Head, move.At)
	}
	if p.entry != nil {
		note(p.entry.Head, p.Now())
	}
	// A group that was rebuilt while draingate was not listening shows only in its runs. They matter if they rolled nodes.
	for i, stay := range timeline.Attempts(nil) {
		if !p.record.Rolls || stay.Ended.IsZero() || i < len(stored) && stored[i].Settled {
			continue
		}
		runs, err := p.site.github.QueueRuns(ctx, stay.Enqueued, stay.Ended)
		if optional(err) != nil {
			return nil, err
		}
		for _, run := range runs {
			if branch, _ := gh.ParseQueueBranch(run.Branch); branch.Pull == p.pull.Number {
				note(run.Head, run.CreatedAt)
			}
		}
	}
	return slices.Collect(maps.Values(known)), nil
}

// identify says what an attempt would have deployed, which a later push may have changed.
func (p *pullPass) identify(a *history.Attempt, stored []history.Attempt, judged []groupRecord) {
	a.Repository, a.Pull = p.site.name, p.pull.Number
	a.BeforeInstall = !a.Ended.IsZero() && a.Ended.Before(p.installed[p.site.cluster])
	a.Rolls, a.From, a.To = p.record.Rolls, p.record.From, p.record.To
	if a.Number <= len(stored) {
		was := stored[a.Number-1]
		a.Rolls, a.From, a.To = was.Rolls, was.From, was.To
	}
	for _, record := range judged {
		if record.Ruling.State != "" && slices.ContainsFunc(a.Groups, func(g history.Group) bool { return g.Head == record.Head }) {
			a.Rolls, a.From, a.To = record.Rolls, record.From, record.To
		}
	}
}

// announce logs the attempts that have ended, and wakes whatever rests on the ledger.
func (p *pullPass) announce(ctx context.Context, stored []history.Attempt) error {
	var keys []queue.Key
	concernsCluster := false
	for i, a := range p.attempts {
		if a.Outcome != history.Queued && (i >= len(stored) || stored[i].Outcome != a.Outcome) {
			p.Log.InfoContext(ctx, "attempt ended", "repository", a.Repository, "pull", a.Pull, "attempt", a.Number, "outcome", a.Outcome, "lost", a.Lost())
		}
		concernsCluster = concernsCluster || a.Cluster != ""
	}
	if !concernsCluster {
		return nil
	}
	if p.record.Rolls {
		// Whoever was evicted meanwhile may turn out to be this roll's victim.
		recent, err := p.Store.Attempts(ctx, store.Filter{Repository: p.site.name, Last: 100})
		if err != nil {
			return err
		}
		for _, other := range recent {
			was := other
			if other.Outcome == history.DeployFailed {
				other.Outcome = history.CheckFailed
			}
			if other.Blame(p.attempts); other.Outcome == history.Victim && was.Outcome != history.Victim {
				keys = append(keys, p.site.key(queue.Pull, other.Pull))
			}
		}
	}
	if err := p.Queue.Add(ctx, keys...); err != nil {
		return err
	}
	if err := p.noteFailure(ctx, p.site.cluster); err != nil {
		return err
	}
	if err := p.wakeRolling(ctx, p.site.cluster, p.key()); err != nil {
		return err
	}
	return p.evidenceChanged(ctx, p.site)
}

func sameJSON(a, b any) bool {
	first, err := json.Marshal(a)
	second, otherErr := json.Marshal(b)
	return err == nil && otherErr == nil && slices.Equal(first, second)
}
