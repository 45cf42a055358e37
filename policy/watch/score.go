package watch

import (
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
)

// Prediction is the verdict before a roll, against what its drains then did.
type Prediction struct {
	At         time.Time
	Repository string
	Pull       int
	Verdict    policy.Verdict
	// Stalled is set when a drain stopped the roll. Otherwise it finished.
	Stalled bool
}

// Mark is how a prediction fared.
type Mark string

const (
	Right      Mark = "right"
	Missed     Mark = "missed"
	FalseAlarm Mark = "false alarm"
	// Hedged is a risky or unknown verdict, which allows for either outcome.
	Hedged Mark = "hedged"
)

// Mark judges the prediction.
func (p Prediction) Mark() Mark {
	switch {
	case p.Verdict == policy.Risky || p.Verdict == policy.Unknown:
		return Hedged
	case p.Verdict.Stalls() == p.Stalled:
		return Right
	case p.Stalled:
		return Missed
	}
	return FalseAlarm
}

// Predictions lists the rolls that tested a verdict, oldest first. One that
// ended for a reason other than a drain, such as a provider's quota, tested none.
func Predictions(attempts []history.Attempt, rolls []history.Roll) []Prediction {
	var all []Prediction
	deployments, others := history.Deployments(attempts, rolls)
	for _, d := range deployments {
		_, stalled := d.Roll.Stuck()
		drained := len(d.Roll.Turns) > 0
		if log := d.Job.Diagnosis; log != nil && len(log.Drains) > 0 {
			drained, stalled = true, log.InDrain() && log.Cause != history.CauseCancelled
		}
		if d.Start != nil && drained && (d.Job.Succeeded() || d.Job.Failed() && stalled) {
			all = append(all, Prediction{d.Job.Ended, d.Attempt.Repository, d.Attempt.Pull, d.Start.Verdict, d.Job.Failed()})
		}
	}
	for _, roll := range others {
		_, stuck := roll.Stuck()
		if roll.Predicted != nil && (roll.Result == history.RollFinished || roll.Result == history.RollStalled && stuck) {
			all = append(all, Prediction{roll.Ended, roll.Repository, roll.Pull, roll.Predicted.Verdict, roll.Result == history.RollStalled})
		}
	}
	slices.SortStableFunc(all, func(a, b Prediction) int { return a.At.Compare(b.At) })
	return all
}
