package reconcile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/history"
	"github.com/draingate/draingate/policy/readiness"
	"github.com/draingate/draingate/policy/recorder"
)

var tapes = store.State[recorder.Tape]{Kind: "tape"}

// recording is a cluster's tape, held for as long as this replica watches without a break.
type recording struct {
	tape   recorder.Tape
	stored time.Time
}

// record shows the flight recorder the cluster as it is now. It does not call GitHub.
func (r *Reconciler) record(ctx context.Context, name string) (err error) {
	// Unless this step succeeds, the next one starts from what is stored, and marks a gap.
	held, watched := r.recordings[name]
	delete(r.recordings, name)
	if !watched {
		if held.tape, _, err = tapes.Get(ctx, r.Store, name); err != nil {
			return err
		}
	}
	before, snapshot := held.tape, r.Clusters[name].Snapshot()
	view, readable := before.See(snapshot)
	if !readable {
		return nil
	}
	if !watched && len(before.Roll.Turns) > 0 {
		if err := r.catchUp(ctx, before.Roll); err != nil {
			return err
		}
	}
	view.At = r.Now()
	c := recorder.Context{Cluster: name, Gap: !watched && view.At.Sub(before.Last.At) >= time.Second}
	if before.Busy(view) {
		if err := r.inform(ctx, &c, before, view, snapshot); err != nil {
			return err
		}
	}
	held.tape = before.Step(view, c)

	// Even an unchanged tape is stored now and then, since its time is where a gap would begin.
	if before.Last.At = view.At; !reflect.DeepEqual(before, held.tape) || view.At.Sub(held.stored) >= 2*recordEvery {
		if err := tapes.Put(ctx, r.Store, name, held.tape, view.At); err != nil {
			return err
		}
		held.stored = view.At
	}
	if !reflect.DeepEqual(before.Roll, held.tape.Roll) {
		if err := r.keepRoll(ctx, before.Roll, held.tape.Roll); err != nil {
			return err
		}
	}
	r.recordings[name] = held
	return nil
}

// catchUp stores a tape's roll, should the server have stopped between storing the one and the other.
func (r *Reconciler) catchUp(ctx context.Context, roll history.Roll) error {
	stored, err := r.Store.RollsBetween(ctx, roll.Cluster, roll.Started, roll.Started)
	switch {
	case err != nil:
		return err
	case len(stored) == 0 && (roll.Result == history.RollRunning || recorder.IsRoll(roll)):
		return r.keepRoll(ctx, history.Roll{}, roll)
	case len(stored) > 0 && !sameJSON(stored[0], roll):
		return r.keepRoll(ctx, stored[0], roll)
	}
	return nil
}

// inform tells the recorder which roll to expect, and how to simulate it.
func (r *Reconciler) inform(ctx context.Context, c *recorder.Context, tape recorder.Tape, view recorder.View, snapshot *cluster.Snapshot) error {
	p, err := r.past(ctx, c.Cluster)
	if err != nil {
		return err
	}
	if c.Expected, err = r.expectedInQueue(ctx, c.Cluster); err == nil && c.Occasion == "" {
		c.Expected, err = r.expectedAfterMerge(ctx, c.Cluster, p, tape, view, snapshot)
	}
	plan := c.Plan
	c.Behind = func(target string) int {
		toTarget := plan
		toTarget.Target, toTarget.Change = target, 0
		return len(readiness.Behind(snapshot, toTarget))
	}
	c.Simulate = func(node string) []policy.Finding {
		// A whole roll would blame the first node that a cause stalls, which may not be this one.
		drain := plan
		drain.Target, drain.Selector = "", &metav1.LabelSelector{MatchLabels: cluster.Nodes.ByRef(snapshot)[node].Labels}
		experience := recorder.Experience(p.attempts, p.rolls)
		experience.Evicted = nil
		return readiness.Assess(policy.Inputs{Snapshot: snapshot, Plan: drain, Experience: experience}).Findings
	}
	return err
}

// expectedInQueue is the roll of a running deploy or recovery or, since news of
// a job's start can come late, of a merge group that has yet to deploy.
func (r *Reconciler) expectedInQueue(ctx context.Context, name string) (recorder.Expected, error) {
	attempts, err := r.Store.Attempts(ctx, store.Filter{Cluster: name, Rolling: true, Unsettled: true})
	if err != nil {
		return recorder.Expected{}, err
	}
	var waiting recorder.Expected
	for _, a := range attempts {
		s, _ := r.site(a.Repository)
		pinned, _, err := surveys.Get(ctx, r.Store, s.id())
		if err != nil {
			return recorder.Expected{}, err
		}
		for i, group := range a.Groups {
			e := recorder.Expected{Occasion: group.Head, Repository: a.Repository, Pull: a.Pull, Plan: pinned.Plan}
			running := func(role history.Role) bool {
				return slices.ContainsFunc(group.Runs, func(run history.Run) bool { return run.Role == role && run.Running() && !run.Started.IsZero() })
			}
			if running(history.Recovery) {
				e.Occasion += " recovery"
				return e, nil
			}
			if e.Plan.Target, e.Predicted = a.To, group.Start; group.Start != nil && group.Start.DrainTimeoutSeconds > 0 {
				// The pull request may have changed it.
				e.Plan.DrainTimeout.Value, e.Plan.DrainTimeout.Set = time.Duration(group.Start.DrainTimeoutSeconds)*time.Second, true
			}
			if running(history.Deploy) {
				return e, nil
			}
			deployed := slices.ContainsFunc(group.Runs, func(run history.Run) bool { return run.Role == history.Deploy && !run.Running() })
			if waiting.Occasion == "" && a.Outcome == history.Queued && i == len(a.Groups)-1 && !deployed && !pinned.Plan.Behaviour().AfterMerge {
				waiting = e
			}
		}
	}
	return waiting, nil
}

// expectedAfterMerge is the roll of the latest merged change, for as long as the nodes have yet to get it.
func (r *Reconciler) expectedAfterMerge(ctx context.Context, name string, p past, tape recorder.Tape, view recorder.View, snapshot *cluster.Snapshot) (recorder.Expected, error) {
	merged, found, err := mergedRolls.Get(ctx, r.Store, name)
	superseded := slices.ContainsFunc(p.attempts, func(a history.Attempt) bool {
		return a.Rolls && a.Outcome == history.Merged && a.Pull != merged.Pull && a.Ended.After(merged.Merged)
	})
	if err != nil || !found || superseded {
		return recorder.Expected{}, err
	}
	e := recorder.Expected{
		Occasion: fmt.Sprint(merged.Repository, "#", merged.Pull), Repository: merged.Repository, Pull: merged.Pull,
		AfterMerge: true, Plan: merged.Plan, Predicted: merged.Predicted,
	}
	byVersion := merged.Plan
	byVersion.Change = 0
	pending := byVersion.Target != "" && len(readiness.Behind(snapshot, byVersion)) > 0 ||
		tape.Occasion == e.Occasion && tape.Roll.Result == history.RollRunning ||
		// No version shows whether the nodes have had any other change.
		merged.Plan.Change != 0 && view.At.Sub(merged.Merged) < 24*time.Hour
	for node, now := range view.Nodes {
		was, known := tape.Last.Nodes[node]
		pending = pending || known && now.Version == merged.Plan.Target && was.Version != now.Version
	}
	if !pending {
		return recorder.Expected{}, nil
	}
	return e, nil
}

// keepRoll stores a roll that has changed, and wakes what shows it or rests on it.
func (r *Reconciler) keepRoll(ctx context.Context, before, roll history.Roll) error {
	ended := roll.Result != history.RollRunning
	keep := !ended || recorder.IsRoll(roll)
	if !keep {
		// Any deploy can roll nodes, and which did is known only once its job has been read.
		queued, err := r.anyQueued(ctx, roll.Cluster)
		if keep = queued; err != nil {
			return err
		}
	}
	write := r.Store.DeleteRoll
	if keep {
		write = r.Store.PutRoll
	}
	if err := write(ctx, roll); err != nil {
		return err
	}

	if s, listed := r.site(roll.Repository); listed && roll.Pull != 0 {
		if key := s.key(queue.Pull, roll.Pull); !ended && stage(before) == stage(roll) {
			r.timers.remind(key, r.Now().Add(progressEvery)) // a pod that leaves is no reason to call GitHub at once
		} else if err := r.Queue.Add(ctx, key); err != nil {
			return err
		}
	}
	var errs []error
	if before.Result != roll.Result || !before.Started.Equal(roll.Started) {
		errs = append(errs, r.noteFailure(ctx, roll.Cluster), r.wakeRolling(ctx, roll.Cluster, queue.Key{}))
	}
	if !ended {
		return errors.Join(errs...)
	}
	for _, s := range r.sites(roll.Cluster) {
		errs = append(errs, r.evidenceChanged(ctx, s))
	}
	return errors.Join(errs...)
}

// stage changes when a roll goes on to its next step.
func stage(roll history.Roll) string {
	var last history.Turn
	if len(roll.Turns) > 0 {
		last = roll.Turns[len(roll.Turns)-1]
	}
	return fmt.Sprint(roll.Pull, len(roll.Turns), last.Stuck(), last.Over())
}

func (r *Reconciler) anyQueued(ctx context.Context, cluster string) (bool, error) {
	for _, s := range r.sites(cluster) {
		open, err := openPulls.List(ctx, r.Store, s.id())
		if queued := slices.ContainsFunc(open, func(p pullRecord) bool { return p.Group.Head != "" }); queued || err != nil {
			return queued, err
		}
	}
	return false, nil
}
