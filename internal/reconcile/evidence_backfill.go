package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
)

const (
	// backfillCommits is how far back in the pin file's history to look for bumps.
	backfillCommits = 30
	// backfillWait is how long the first comment waits for them to be read.
	backfillWait = 5 * time.Minute
)

// backfill has earlier rolling pull requests read into the ledger, and reports
// whether the first comment can be written. Each of them wakes the issue once read.
func (p *issuePass) backfill(ctx context.Context) (ready bool, err error) {
	if p.record.Backfilled.IsZero() {
		if p.record.Awaited, err = p.earlierBumps(ctx); err != nil {
			return false, err
		}
		p.record.Backfilled = p.Now()
		if err := p.store(ctx); err != nil {
			return false, err
		}
	}
	var unread []queue.Key
	for _, number := range p.record.Awaited {
		record, err := p.pullRecord(ctx, p.site, number)
		if err != nil {
			return false, err
		}
		if record.Head == "" {
			unread = append(unread, p.site.key(queue.Pull, number))
		}
	}
	deadline := p.record.Backfilled.Add(backfillWait)
	if len(unread) == 0 || p.Now().After(deadline) {
		p.record.Awaited = nil
		return true, p.Queue.Add(ctx, unread...)
	}
	p.timers.remind(p.site.key(queue.Issue, p.issue.Number), deadline.Add(time.Second))
	return false, p.Queue.Add(ctx, unread...)
}

// earlierBumps finds the rolling pull requests that draingate has not read: those
// behind the pin file's history, those that were lately closed, and the open ones.
func (p *issuePass) earlierBumps(ctx context.Context) ([]int, error) {
	if err := p.readPin(ctx); err != nil {
		return nil, err
	}
	github := p.site.github
	var merged []gh.Pull
	if file := p.record.Pin.File; file != "" {
		var err error
		if merged, err = github.MergedPulls(ctx, p.repository.DefaultBranch, file, backfillCommits); optional(err) != nil {
			return nil, err
		}
	}
	closed, err := github.ClosedPulls(ctx)
	if optional(err) != nil {
		return nil, err
	}
	open, err := github.OpenPulls(ctx)
	if optional(err) != nil {
		return nil, err
	}

	var bumps []int
	seen := map[int]bool{}
	for _, pull := range slices.Concat(merged, closed, open) {
		record, err := p.pullRecord(ctx, p.site, pull.Number)
		if err != nil {
			return nil, err
		}
		if record.Head != "" || seen[pull.Number] {
			continue
		}
		seen[pull.Number] = true
		diff, err := github.Compare(ctx, pull.Base, pull.Head)
		if optional(err) != nil {
			return nil, err
		} else if err != nil {
			continue // its commits are gone
		}
		roll, err := change(ctx, p.trunk, diff, pull.Head)
		if err != nil {
			return nil, err
		}
		if roll.Rolls() {
			bumps = append(bumps, pull.Number)
		}
	}
	return bumps, nil
}
