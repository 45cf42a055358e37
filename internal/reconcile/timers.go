package reconcile

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/k8s"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/gate"
)

// timers wake keys when a cluster changes or a moment comes. They live in the
// memory of the replica that last ran the key; a sweep sets them again when that one goes.
type timers struct {
	mu       sync.Mutex
	clusters map[string]*changes
	watches  map[string]watch
	due      map[string]reminder
}

// changes counts a cluster's changes.
type changes struct {
	seen int
	// debounced is how many of them the watches have been told of, and since is when the first of the rest came.
	debounced int
	since     time.Time
	// recorded is when the flight recorder last looked.
	recorded time.Time
	// unreadSince is zero while the whole cluster can be read.
	unreadSince time.Time
}

// sighting is a snapshot, with how many of its cluster's changes it surely includes.
type sighting struct {
	*cluster.Snapshot
	cluster string
	changes int
}

// watch wakes a key once the cluster would give it something else to say. So a busy cluster costs no GitHub calls.
type watch struct {
	key     queue.Key
	cluster string
	changes int
	said    string
	say     func(*cluster.Snapshot) string
}

type reminder struct {
	key queue.Key
	at  time.Time
}

func (t *timers) init(sources map[string]k8s.Source) {
	t.clusters, t.watches, t.due = map[string]*changes{}, map[string]watch{}, map[string]reminder{}
	for name := range sources {
		t.clusters[name] = &changes{}
	}
}

func (t *timers) changes(cluster string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clusters[cluster].seen
}

func (r *Reconciler) sight(ctx context.Context, cluster string, fresh bool) sighting {
	changes := r.timers.changes(cluster)
	return sighting{r.snapshot(ctx, cluster, fresh), cluster, changes}
}

// watch follows the nodes and, unless look is nil, the ruling that it gave for what was seen.
func (t *timers) watch(key queue.Key, seen sighting, ruling gate.Ruling, look func(*cluster.Snapshot) gate.Ruling) {
	w := watch{key: key, cluster: seen.cluster, changes: seen.changes}
	nodes := func(snapshot *cluster.Snapshot) string { return digest(fmt.Sprint(gate.Survey(snapshot))) }
	if w.said, w.say = nodes(seen.Snapshot), nodes; look != nil {
		w.said += gist(ruling)
		w.say = func(snapshot *cluster.Snapshot) string { return nodes(snapshot) + gist(look(snapshot)) }
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watches[key.String()] = w
}

func (t *timers) forget(key queue.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.watches, key.String())
}

// remind wakes a key at a moment, or sooner if that was already asked for.
func (t *timers) remind(key queue.Key, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if earlier, set := t.due[key.String()]; !set || at.Before(earlier.at) {
		t.due[key.String()] = reminder{key, at}
	}
}

// takeDue removes the reminders whose moment has come.
func (t *timers) takeDue(now time.Time) []queue.Key {
	t.mu.Lock()
	defer t.mu.Unlock()
	var keys []queue.Key
	for name, due := range t.due {
		if !due.at.After(now) {
			keys = append(keys, due.key)
			delete(t.due, name)
		}
	}
	return keys
}

// count notes whether a cluster has changed, and returns the watches that are to look at it now.
// The wait runs from the first change, not the last, since a busy cluster is never quiet.
func (t *timers) count(cluster string, changed bool, now time.Time, debounce time.Duration) []watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.clusters[cluster]
	if changed {
		if c.seen == c.debounced {
			c.since = now
		}
		c.seen++
	}
	if now.Sub(c.since) >= debounce {
		c.debounced = c.seen
	}
	var behind []watch
	for name, w := range t.watches {
		if w.cluster == cluster && w.changes < c.debounced {
			w.changes = c.seen
			t.watches[name], behind = w, append(behind, w)
		}
	}
	return behind
}

// fire removes a watch, unless its key has run again and set another.
func (t *timers) fire(w watch, now time.Time) {
	t.remind(w.key, now)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watches[w.key.String()].said == w.said {
		delete(t.watches, w.key.String())
	}
}

// gist is equal for rulings that a reader could not tell apart but by the clock.
func gist(ruling gate.Ruling) string {
	ruling.Notices = nil
	_, summary := report.Audience{}.Check(ruling)
	return digest(string(ruling.State) + report.Content(summary))
}

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
