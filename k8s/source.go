package k8s

import (
	"context"

	"github.com/draingate/draingate/policy/cluster"
)

// Source is a cluster as the server sees it: a Cache, or a stand-in.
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
