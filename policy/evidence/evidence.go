// Package evidence judges an issue's acceptance criteria by what a cluster's
// rolls showed. It calls nothing met that was only computed or not yet seen.
package evidence

import (
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
)

// Measure is something that draingate can prove.
type Measure string

const (
	DrainTime     Measure = "drain-time"
	TimeoutMargin Measure = "timeout-margin"
	FailsPromptly Measure = "fails-promptly"
	SingleAttempt Measure = "single-attempt"
)

// Measures lists every measure.
var Measures = []Measure{DrainTime, TimeoutMargin, FailsPromptly, SingleAttempt}

// State is where a criterion stands. The values are stored.
type State string

const (
	Met         State = "met"
	NotMet      State = "not met"
	NoEvidence  State = "no evidence yet"
	NotMeasured State = "not measured"
)

// Facts are all that the measures go by.
type Facts struct {
	// Attempts and Rolls are the cluster's, oldest first.
	Attempts []history.Attempt
	Rolls    []history.Roll
	// Plan is the default branch's.
	Plan policy.Plan
	// PlanUnread is set when a file that the plan may come from could not be read.
	PlanUnread bool
	Cluster    Cluster
	// TimeoutSources link the drain timeout's line and the pull request that set it.
	TimeoutSources []Source

	// RollsWanted is how many rolls must be timed. Margin is the drain timeout's
	// room above the worst of them. Allowance is a stuck deploy's time to wind up.
	RollsWanted       int
	Margin, Allowance time.Duration
}

// Cluster is the last good look at the cluster. It is kept, so that an outage takes no evidence away.
type Cluster struct {
	// At is zero when the cluster has never been read.
	At time.Time `json:"at,omitzero"`
	// GraceSeconds is the longest that a pod may take to stop.
	GraceSeconds int64 `json:"graceSeconds,omitempty"`
	// StuckRollSeconds is how long a roll with one stuck drain is computed to take, or 0.
	StuckRollSeconds int64 `json:"stuckRollSeconds,omitempty"`
	// Versions are the Talos versions that the nodes of a roll report.
	Versions []string `json:"versions,omitempty"`
}

// Look takes what the measures need from an assessment of a roll of every node.
func Look(assessment policy.Assessment) Cluster {
	grace, _ := assessment.Limit(policy.LinkGrace)
	stuck, _ := assessment.Limit(policy.LinkStuckRoll)
	look := Cluster{At: assessment.ObservedAt, GraceSeconds: grace.Seconds, StuckRollSeconds: stuck.Seconds}
	for _, node := range assessment.Nodes {
		if node.Version != "" && !slices.Contains(look.Versions, node.Version) {
			look.Versions = append(look.Versions, node.Version)
		}
	}
	return look
}

// Source is a pull request, a job's log or a line that a reader can check.
type Source struct {
	Pull int
	// Label and URL are a link, if there is one.
	Label, URL string
}

// Result is one measure's answer.
type Result struct {
	State State
	Value policy.Text
	// Settle says what would settle it, unless it is met.
	Settle   policy.Text
	Sources  []Source
	Observed time.Time
}

// Criterion is one row of the evidence.
type Criterion struct {
	// Item is its place in the list, from 1. It is 0 for a measure that stands alone.
	Item    int
	Wording policy.Text
	// Measure is empty for an item that nobody has mapped.
	Measure Measure
	Result
}

// Report is the evidence on one issue.
type Report struct {
	Criteria []Criterion
	// Samples are the rolls that were timed, oldest first.
	Samples []Sample
	// Unlisted are the mapped positions at which the issue has no item.
	Unlisted []int
}

var measures = map[Measure]struct {
	wording policy.Text
	judge   func(Facts, []Sample) Result
}{
	DrainTime:     {"Each node's drain has been timed", drainTime},
	TimeoutMargin: {"The drain timeout has room to spare, and a recorded reason", timeoutMargin},
	FailsPromptly: {"A stuck drain fails promptly", failsPromptly},
	SingleAttempt: {"A patch bump merges in one attempt", singleAttempt},
}

// Judge gives a row for each of an issue's items. With none of them mapped, the four measures come first.
func Judge(facts Facts, items []policy.Text, mapping map[int]Measure) Report {
	report := Report{Samples: samples(facts.Attempts, facts.Rolls)}
	for item := range mapping {
		if item > len(items) {
			report.Unlisted = append(report.Unlisted, item)
		}
	}
	slices.Sort(report.Unlisted)
	if len(report.Unlisted) == len(mapping) {
		for _, measure := range Measures {
			m := measures[measure]
			report.Criteria = append(report.Criteria, Criterion{Wording: m.wording, Measure: measure, Result: m.judge(facts, report.Samples)})
		}
	}
	for i, wording := range items {
		row := Criterion{Item: i + 1, Wording: wording, Result: Result{State: NotMeasured}}
		if m, mapped := measures[mapping[i+1]]; mapped {
			row.Measure, row.Result = mapping[i+1], m.judge(facts, report.Samples)
		}
		report.Criteria = append(report.Criteria, row)
	}
	return report
}

// Change is a criterion that has moved from one state to another.
type Change struct {
	Criterion
	Was State
}

// Changes compares a report with the states last told. A measure that is new to the issue has not changed.
func (r Report) Changes(told map[Measure]State) []Change {
	var changes []Change
	for _, row := range r.Criteria {
		if was, known := told[row.Measure]; known && was != row.State {
			changes = append(changes, Change{row, was})
		}
	}
	return changes
}

// States is what Changes is next to be given.
func (r Report) States() map[Measure]State {
	states := map[Measure]State{}
	for _, row := range r.Criteria {
		if row.Measure != "" {
			states[row.Measure] = row.State
		}
	}
	return states
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }
