package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
)

// recordEvery lets the flight recorder see time pass in a cluster that stands still.
const recordEvery = 15 * time.Second

// lastDone is when each chore last fell due, so that it does so once across replicas and restarts.
var lastDone = store.State[time.Time]{Kind: "chore"}

// Tick turns the clock and the clusters' changes into work. The server calls it a few times a second, from one goroutine.
func (r *Reconciler) Tick(ctx context.Context) error {
	now, leading := r.Now(), r.Queue.Leading()
	if !leading {
		clear(r.recordings) // another replica is recording
	}
	var errs []error
	for name, source := range r.Clusters {
		var changed bool
		select {
		case <-source.Changes():
			changed = true
		default:
		}
		if behind := r.timers.count(name, changed, now, r.Settings.Debounce); len(behind) > 0 {
			snapshot := source.Snapshot()
			for _, w := range behind {
				if w.say(snapshot) != w.said {
					r.timers.fire(w, now)
				}
			}
		}
		if c := r.timers.clusters[name]; changed || now.Sub(c.recorded) >= recordEvery {
			c.recorded = now
			if r.timers.noteUnread(name, source.Snapshot(), now); leading {
				errs = append(errs, r.record(ctx, name))
			}
		}
	}
	due := r.timers.takeDue(now)
	if err := r.Queue.Add(ctx, due...); err != nil {
		errs = append(errs, err)
		for _, key := range due {
			r.timers.remind(key, now)
		}
	}
	if leading {
		errs = append(errs, r.chores(ctx, now))
	}
	return errors.Join(errs...)
}

// Rest follows the last Tick. It stores the recordings as of now, so that their gap is no longer than the downtime.
func (r *Reconciler) Rest(ctx context.Context) error {
	var errs []error
	for name := range r.Clusters {
		if _, recording := r.recordings[name]; recording && r.Queue.Leading() {
			errs = append(errs, r.record(ctx, name))
		}
		if held, recording := r.recordings[name]; recording && r.Queue.Leading() {
			errs = append(errs, tapes.Put(ctx, r.Store, name, held.tape, r.Now()))
		}
	}
	return errors.Join(errs...)
}

func (r *Reconciler) chores(ctx context.Context, now time.Time) error {
	every := func(period time.Duration) func(time.Time) time.Time {
		return func(last time.Time) time.Time { return last.Add(period) }
	}
	return errors.Join(
		r.chore(ctx, "sweep", now, every(r.Settings.SweepInterval), r.Sweep),
		r.chore(ctx, "probe", now, r.Settings.Probes.Schedule.Next, r.Probe),
		r.chore(ctx, "prune", now, every(time.Hour), func(ctx context.Context) error {
			return r.Store.Prune(ctx, now.Add(-r.Settings.Retention))
		}),
	)
}

// chore does something if its next time has come. Times that were missed while no server ran count as one.
func (r *Reconciler) chore(ctx context.Context, name string, now time.Time, next func(time.Time) time.Time, do func(context.Context) error) error {
	last, known, err := lastDone.Get(ctx, r.Store, name)
	if err != nil || known && next(last).After(now) && !last.After(now.Add(overlap)) {
		return err
	}
	if err := lastDone.Put(ctx, r.Store, name, now, now); err != nil || !known {
		return err
	}
	return do(ctx)
}

// Sweep has every repository looked through for work.
func (r *Reconciler) Sweep(ctx context.Context) error {
	var keys []queue.Key
	for _, s := range r.sites("") {
		keys = append(keys, s.key(queue.Sweep, 0))
	}
	return r.Queue.Add(ctx, keys...)
}

// Probe has every cluster probed.
func (r *Reconciler) Probe(ctx context.Context) error {
	var keys []queue.Key
	for name := range r.Clusters {
		keys = append(keys, queue.Key{Kind: queue.Probe, Cluster: name})
	}
	return r.Queue.Add(ctx, keys...)
}

// probe has a cluster's rolling pull requests judged again, and adds to its history.
func (r *Reconciler) probe(ctx context.Context, cluster string) error {
	if _, listed := r.Clusters[cluster]; !listed {
		return nil
	}
	if err := r.wakeRolling(ctx, cluster, queue.Key{}); err != nil {
		return err
	}
	return r.probed(ctx, cluster)
}

// noteFailure records a failed drain's blockers while they are as it left them, whether or not a pull request is waiting.
func (r *Reconciler) noteFailure(ctx context.Context, cluster string) error {
	p, err := r.past(ctx, cluster)
	if err == nil {
		_, err = r.failure(ctx, cluster, p, r.snapshot(ctx, cluster, false))
	}
	return err
}
