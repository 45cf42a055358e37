package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/observe"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy/gate"
)

var reviews = map[gate.CheckState]gh.Review{gate.Success: gh.Approved, gate.Neutral: gh.Approved, gate.Failure: gh.Rejected, gate.Open: gh.Undecided}

// deploy answers a workflow run that waits for the deployment protection rule.
func (r *Reconciler) deploy(ctx context.Context, repo observe.Repo, key queue.Key) error {
	// Listed before the check is read, so that a ruling which comes in between wakes it.
	name := repo.Item(key.Number)
	record, err := store.Deploys.Once(ctx, r.Store, name, store.Deploy{Run: key.Number}, r.Now())
	if err != nil {
		return err
	}
	repo.Monitor.Forget(key)
	seen, err := r.Deploy(ctx, repo, key.Number)
	if _, over := errors.AsType[observe.Skip](err); over {
		return cmp.Or(store.Deploys.Delete(ctx, r.Store, name), err)
	} else if err != nil {
		return err
	}

	review := gate.NextDeploy(seen.Waiting)
	if review.Follow {
		repo.Monitor.Follow(key, seen.Answer)
	}
	if !review.Recheck.IsZero() {
		if err := r.Queue.AddAt(ctx, review.Recheck, key); err != nil {
			return err
		}
	}
	ruling := review.Ruling
	if ruling.Reason == "" { // the webhook for its check may have been lost
		return r.Queue.Add(ctx, repo.KeyOf(seen.Waiting.Checked.Subject))
	}
	said := fmt.Sprint(seen.Run.Attempt, seen.Environments, seen.Waiting.Jobs, ruling.Decision, ruling.Assessment.Verdict)
	if said == record.Said {
		return nil
	}
	for _, environment := range seen.Environments {
		err := repo.GitHub.ReviewDeploy(ctx, seen.Run.ID, environment, reviews[ruling.State], seen.Audience.Review(ruling))
		if errors.Is(err, gh.ErrRejected) || errors.Is(err, gh.ErrForbidden) {
			r.Log.WarnContext(ctx, "GitHub did not take a deploy's review", "key", key.String(), "error", err)
			said = "" // if it still waits, the sweep tries again
		} else if err != nil {
			return err
		}
	}
	r.Log.InfoContext(ctx, "deploy reviewed", "repository", repo.Name, "run", key.Number, "state", ruling.State, "reason", ruling.Reason)
	return store.Deploys.Put(ctx, r.Store, name, store.Deploy{Run: key.Number, Said: said}, r.Now())
}

func (r *Reconciler) wakeDeploys(ctx context.Context, repo observe.Repo) error {
	waiting, err := store.Deploys.List(ctx, r.Store, repo.ID())
	var keys []queue.Key
	for _, deploy := range waiting {
		keys = append(keys, repo.Key(queue.Deploy, deploy.Run))
	}
	return errors.Join(err, r.Queue.Add(ctx, keys...))
}
