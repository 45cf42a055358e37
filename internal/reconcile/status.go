package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/gate"
)

// What the page and the metrics show. None of it calls GitHub or waits for a cluster.

// current is a cluster's last Readiness.
type current struct {
	sync.Mutex
	assessment policy.Assessment
	changes    int
	at         time.Time
	took       time.Duration
}

// Current is Readiness now. It is kept while the cluster stands still, and long
// enough that a huge, busy one is not simulated again for every request.
func (r *Reconciler) Current(ctx context.Context, name string) (policy.Assessment, error) {
	c, changes := r.current[name], r.timers.changes(name)
	c.Lock()
	defer c.Unlock()
	now := r.Now()
	if age := now.Sub(c.at); age < 10*c.took || changes == c.changes && age < 30*time.Second && c.took > 0 {
		return c.assessment, nil
	}
	assessment, err := r.Readiness(ctx, name, r.Clusters[name].Snapshot())
	if err == nil {
		c.assessment, c.changes, c.at, c.took = assessment, changes, now, r.Now().Sub(now)
	}
	return assessment, err
}

// SnapshotAge is how long some part of a cluster has been unreadable.
func (r *Reconciler) SnapshotAge(name string) time.Duration {
	r.timers.mu.Lock()
	defer r.timers.mu.Unlock()
	if since := r.timers.clusters[name].unreadSince; !since.IsZero() {
		return r.Now().Sub(since)
	}
	return 0
}

func (t *timers) noteUnread(name string, snapshot *cluster.Snapshot, now time.Time) {
	whole := true
	for kind := range snapshot.Lists {
		whole = whole && snapshot.Read(kind)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.clusters[name]; whole {
		c.unreadSince = time.Time{}
	} else if c.unreadSince.IsZero() {
		c.unreadSince = now
	}
}

// Rulings are those of each repository's open rolling pull requests.
func (r *Reconciler) Rulings(ctx context.Context) (map[string][]gate.Ruling, error) {
	rulings := map[string][]gate.Ruling{}
	for _, s := range r.sites("") {
		open, err := openPulls.List(ctx, r.Store, s.id())
		if err != nil {
			return nil, err
		}
		for _, pull := range open {
			if pull.Rolls {
				rulings[s.name] = append(rulings[s.name], pull.Ruling)
			}
		}
	}
	return rulings, nil
}
