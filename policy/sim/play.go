package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// Result is how a roll goes.
type Result struct {
	Turns      []*Turn
	Findings   []policy.Finding
	NotChecked []policy.Text
	// Duration is how long the roll is expected to take if nothing stalls.
	Duration time.Duration
	// Partial is set when a built-in kind was needed and absent, so that pods may have been played wrongly.
	Partial bool

	// found indexes Findings.
	found map[Key]int
}

// Turn is one node's part in the roll.
type Turn struct {
	Node    *cluster.Node
	Start   time.Duration
	Deleted bool
	Evicted []Evicted
	// Causes are the findings that apply to this node, whichever node they name.
	Causes []Key
}

// Evicted is a pod that a drain removes, or whose replacement it does.
type Evicted struct {
	*cluster.Pod
	Workload string
}

// Key is what makes two findings the same.
type Key struct {
	Rule policy.Rule
	// Subject is the finding's object or, where it has none, its inputs.
	Subject  string
	Severity policy.Verdict
}

// KeyOf returns the finding's Key.
func KeyOf(f policy.Finding) Key { return Key{f.Rule, cmp.Or(f.Object, f.Fingerprint), f.Severity} }

// Report records that a cause bears on a node, and holds the given pods there.
func (w *World) Report(n *Node, cause *Cause, held ...*Pod) {
	if cause.Rule == "" {
		return
	}
	f := policy.Finding{
		Rule: cause.Rule, Severity: cause.Severity, Basis: cause.Basis, Numbers: cause.Numbers, Edits: cause.Edits,
		Kind: cause.Kind, Object: cause.Object, Remedy: cause.Remedy, Fingerprint: cause.Fingerprint, Source: cause.Source,
	}.Graded()
	lead := ": "
	switch {
	case !f.Severity.Stalls():
	case w.roller.RebootsAnyway && len(held) > 0:
		f.Severity, lead = policy.Risky, " is rebooted with pods that could not be evicted: "
	default:
		lead = " stalls: "
	}
	f.Message = cause.Text + "."
	if n != nil {
		f.Node, f.Message = n.Name, policy.Say("%s%s%s.", policy.Name(n.Name), lead, cause.Text)
		if n.turn != nil && !slices.Contains(n.turn.Causes, KeyOf(f)) {
			n.turn.Causes = append(n.turn.Causes, KeyOf(f))
		}
	}
	first := w.result.add(f)
	for _, p := range held {
		if first.Node == f.Node && !slices.Contains(first.Pods, p.Ref()) {
			first.Pods = append(first.Pods, p.Ref())
		}
	}
}

// add returns the finding with f's Key, which is f unless the cause was met before.
func (r *Result) add(f policy.Finding) *policy.Finding {
	if r.found == nil {
		r.found = map[Key]int{}
	}
	return &r.Findings[memo(r.found, KeyOf(f), func() int {
		r.Findings = append(r.Findings, f)
		return len(r.Findings) - 1
	})]
}

// Playouts are repeated while they are cheap. That is also where they matter:
// in a small cluster one placement decides where the next can go.
const (
	maxPlayouts = 96
	podsPerPlay = 4000 // the pods of all playouts together
	// minPlayouts are needed before a stall that placement may have caused is called certain.
	minPlayouts = 3
)

// Play simulates the roll. Where its outcome hangs on the order of evictions or on the
// scheduler's free choice, it is played many times, and a stall that some avoid is risky.
func Play(in policy.Inputs, operators []Operator) Result {
	s := in.Snapshot
	size := len(s.Lists[cluster.Pods.Kind].Objects) + len(s.Lists[cluster.Nodes.Kind].Objects)
	var results []Result
	for playout, wanted := 0, min(max(1, podsPerPlay/max(1, size)), maxPlayouts); playout < wanted; playout++ {
		w := newWorld(in, operators, luckOf(playout))
		w.roll(playout)
		results = append(results, w.result)
		if slices.ContainsFunc(w.result.Findings, func(f policy.Finding) bool { return f.Rule == FitsNowhere }) {
			wanted = max(wanted, minPlayouts)
		}
	}
	return consensus(results)
}

// stall is the index of the turn at which the roll stops, or -1.
func (r Result) stall() int {
	return slices.IndexFunc(r.Turns, func(t *Turn) bool { return slices.ContainsFunc(t.Causes, Key.stops) })
}

func (k Key) stops() bool { return k.Severity > policy.Risky }

// consensus returns the likeliest playout, with the stalls that are not certain lowered to risky.
func consensus(results []Result) Result {
	stalledAt, seen := map[int]int{}, map[Key]int{}
	for _, r := range results {
		stalledAt[r.stall()]++
		for key := range r.found {
			seen[key]++
		}
	}
	// Of the playouts that stall, take the first that does so at the commonest node.
	typical := results[0]
	for _, r := range results {
		if r.stall() >= 0 && (typical.stall() < 0 || stalledAt[r.stall()] > stalledAt[typical.stall()]) {
			typical = r
		}
	}
	doomed := stalledAt[-1] == 0
	for key, i := range typical.found {
		// When every playout stalls somewhere, the first stall stands even if its cause varies.
		if !key.stops() || seen[key] == len(results) || doomed && slices.Contains(typical.Turns[typical.stall()].Causes, key) {
			continue
		}
		f := &typical.Findings[i]
		f.Severity = policy.Risky
		f.Message = "Depending on where the scheduler puts pods and how they start, " + f.Message
		for _, turn := range typical.Turns {
			if at := slices.Index(turn.Causes, key); at >= 0 {
				turn.Causes[at] = KeyOf(*f)
			}
		}
	}
	return typical
}
