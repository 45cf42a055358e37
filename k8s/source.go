package k8s

import (
	"context"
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
	// Fresh reads the cluster anew.
	Fresh(context.Context) *cluster.Snapshot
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
	changes  signal
}

// NewRecorded returns a Source that shows s.
func NewRecorded(s *cluster.Snapshot) *Recorded {
	r := &Recorded{changes: make(signal, 1)}
	r.snapshot.Store(s)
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
