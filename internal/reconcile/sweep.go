package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
)

var sweeps = store.State[sweepRecord]{Kind: "sweep"}

type sweepRecord struct {
	Began time.Time `json:"began"`
	// Terms sums up what bears on every pull request, so that a change wakes them all.
	Terms string `json:"terms"`
}

// overlap allows for GitHub's clock, and for its lists lagging behind its writes.
const overlap = time.Minute

// sweep finds the work that no webhook announced, since GitHub never sends one twice.
// When nothing has changed, all its calls but the one for the queue are answered from the cache, at no cost.
func (r *Reconciler) sweep(ctx context.Context, s site) error {
	last, _, err := sweeps.Get(ctx, r.Store, s.id())
	if err != nil {
		return err
	}
	now := sweepRecord{Began: r.Now()}
	since := last.Began.Add(-overlap)
	if last.Began.IsZero() {
		since = now.Began.Add(-24 * time.Hour)
	}
	repository, err := s.github.Repository(ctx)
	if err != nil {
		return err
	}
	// Waiting merge groups come first. No part that fails may hide another's work.
	queueErr := r.sweepQueue(ctx, s, repository.DefaultBranch)
	terms, termsErr := r.terms(ctx, s, repository)
	now.Terms = cmp.Or(terms, last.Terms)
	if err := errors.Join(
		optional(r.sweepPulls(ctx, s, last.Began, now.Terms != last.Terms && last.Terms != "")),
		optional(r.sweepCommands(ctx, s, since)),
		r.evidenceChanged(ctx, s),
	); err != nil {
		return err
	}
	return errors.Join(sweeps.Put(ctx, r.Store, s.id(), now, r.Now()), optional(queueErr), termsErr)
}

// terms reads the default branch, and sums up what in it and in the repository's settings bears on every pull request.
func (r *Reconciler) terms(ctx context.Context, s site, repository gh.Repository) (string, error) {
	t, err := r.trunk(ctx, s, repository)
	if err != nil {
		return "", err
	}
	_, surveyErr := r.survey(ctx, s, t)
	text, err := policyFile(ctx, s, t.head)
	if err != nil {
		return "", err
	}
	unrelated, err := r.noRoll(ctx, s, t, false)
	if err != nil {
		return "", err
	}
	return digest(fmt.Sprint(string(text), repository.Private, s.realNames, unrelated.Notices)), surveyErr
}

func (r *Reconciler) sweepQueue(ctx context.Context, s site, branch string) error {
	entries, err := s.github.Queue(ctx, branch)
	if err != nil {
		return err
	}
	var keys []queue.Key
	for _, entry := range entries {
		record, _, err := groups.Get(ctx, r.Store, s.commit(entry.Pull, entry.Head))
		if err != nil {
			return err
		}
		if entry.Head != "" && !record.answered() {
			keys = append(keys, s.groupKey(branch, entry), s.key(queue.Pull, entry.Pull))
		}
	}
	return r.Queue.Add(ctx, keys...)
}

func (r *Reconciler) sweepPulls(ctx context.Context, s site, lastSweep time.Time, all bool) error {
	// The records are read first, so that one written meanwhile is not taken for a closed pull request's.
	records, err := openPulls.List(ctx, r.Store, s.id())
	if err != nil {
		return err
	}
	open, err := s.github.OpenPulls(ctx)
	if err != nil {
		return err
	}
	unlisted := map[int]pullRecord{}
	for _, record := range records {
		unlisted[record.Number] = record
	}
	var keys []queue.Key
	wake := func(number int) { keys = append(keys, s.key(queue.Pull, number)) }
	for _, pull := range open {
		if record := unlisted[pull.Number]; all || record.Rolls || record.Head != pull.Head || !record.Updated.Equal(pull.UpdatedAt) {
			wake(pull.Number)
		}
		delete(unlisted, pull.Number)
	}
	for number := range unlisted {
		wake(number)
	}
	unsettled, err := r.Store.Attempts(ctx, store.Filter{Repository: s.name, Unsettled: true})
	if err != nil {
		return err
	}
	for _, attempt := range unsettled {
		wake(attempt.Pull)
	}
	if !lastSweep.IsZero() { // one may have come and gone between two sweeps
		closed, err := s.github.ClosedPulls(ctx)
		if optional(err) != nil {
			return err
		}
		for _, pull := range closed {
			if pull.ClosedAt.Before(lastSweep.Add(-overlap)) {
				continue
			}
			_, known, err := closedPulls.Get(ctx, r.Store, s.item(pull.Number))
			if err != nil {
				return err
			}
			if !known {
				wake(pull.Number)
			}
		}
	}
	return r.Queue.Add(ctx, keys...)
}

func (r *Reconciler) sweepCommands(ctx context.Context, s site, since time.Time) error {
	comments, err := s.github.RecentComments(ctx, since)
	if err != nil {
		return err
	}
	var keys []queue.Key
	for _, comment := range comments {
		if _, isCommand := parseCommand(comment); isCommand {
			keys = append(keys, s.conversation(comment))
		}
	}
	return r.Queue.Add(ctx, keys...)
}

func (s site) conversation(comment gh.Comment) queue.Key {
	if comment.OnPull {
		return s.key(queue.Pull, comment.Number)
	}
	return s.key(queue.Issue, comment.Number)
}
