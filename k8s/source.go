package k8s

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/draingate/draingate/policy/cluster"
)

// Source is a cluster as the server sees it: a Cache, or a Recorded one.
type Source interface {
	// Run keeps the source up to date until the context ends.
	Run(context.Context)
	// Snapshot is what is known now. It never waits for the cluster.
	Snapshot() *cluster.Snapshot
	// Fresh reads the cluster anew, past every watch, within a minute. What it cannot read is a Failure.
	Fresh(context.Context) *cluster.Snapshot
	// Evaluate returns the snapshot with a result for each check, reading now what it lacks.
	// Later snapshots hold those results too, and a change in one is among the Changes.
	Evaluate(context.Context, *cluster.Snapshot, []cluster.Check) *cluster.Snapshot
	// Events and Statuses read what controllers say of some objects, in their own words.
	Events(context.Context, []cluster.ObjectRef) ([]cluster.Event, cluster.Failure)
	Statuses(context.Context, []cluster.ObjectRef) []cluster.Status
	// Changes has a value once Snapshot may lead to another verdict. Changes that
	// come before it is taken merge into it, so it serves one receiver.
	Changes() <-chan struct{}
}

// signal is the channel behind Changes.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Recorded is a Source that shows the snapshot it was last given.
type Recorded struct {
	// Now dates each snapshot, as a Cache does. Nil keeps the recorded time.
	Now func() time.Time

	snapshot atomic.Pointer[cluster.Snapshot]
	events   atomic.Pointer[[]cluster.Event]
	statuses atomic.Pointer[[]cluster.Status]
	changes  signal
}

// NewRecorded returns a Source that shows s.
func NewRecorded(s *cluster.Snapshot) *Recorded {
	r := &Recorded{changes: make(signal, 1)}
	r.snapshot.Store(s)
	r.SetStatuses()
	return r
}

// Set replaces the cluster, and signals the change.
func (r *Recorded) Set(s *cluster.Snapshot) {
	r.snapshot.Store(s)
	r.changes.raise()
}

func (r *Recorded) Snapshot() *cluster.Snapshot {
	s := *r.snapshot.Load()
	if r.Now != nil {
		s.At = r.Now()
	}
	return &s
}

func (r *Recorded) Run(ctx context.Context)                 { <-ctx.Done() }
func (r *Recorded) Fresh(context.Context) *cluster.Snapshot { return r.Snapshot() }
func (r *Recorded) Changes() <-chan struct{}                { return r.changes }

// Evaluate adds nothing: the results are those that the snapshot was given with.
func (r *Recorded) Evaluate(_ context.Context, s *cluster.Snapshot, _ []cluster.Check) *cluster.Snapshot {
	return s
}

// SetEvents replaces the Events. Until it is called, they are forbidden.
func (r *Recorded) SetEvents(events ...cluster.Event) { r.events.Store(&events) }

// SetStatuses replaces the statuses.
func (r *Recorded) SetStatuses(statuses ...cluster.Status) { r.statuses.Store(&statuses) }

func (r *Recorded) Events(_ context.Context, about []cluster.ObjectRef) ([]cluster.Event, cluster.Failure) {
	events := r.events.Load()
	if events == nil {
		return nil, cluster.Forbidden
	}
	return slices.DeleteFunc(slices.Clone(*events), func(e cluster.Event) bool { return !slices.Contains(about, e.About) }), ""
}

func (r *Recorded) Statuses(_ context.Context, about []cluster.ObjectRef) []cluster.Status {
	return slices.DeleteFunc(slices.Clone(*r.statuses.Load()), func(s cluster.Status) bool { return !slices.Contains(about, s.About) })
}
