package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/sim"
)

var (
	GraceOutlivesDrain = policy.NewRule("grace-outlives-drain")
	RollOutlivesQueue  = policy.NewRule("roll-outlives-queue")
)

// handOffRoom is left beyond a pod's grace period for its volumes to move, unless more has been measured.
const handOffRoom = 10 * time.Minute

// evictee is a workload that the roll evicts, with its longest grace period and the node where that first comes up.
type evictee struct {
	workload, node string
	grace          time.Duration
	pods           []*cluster.Pod
}

func (r *roll) evictees() []evictee {
	var all []evictee
	index, forced := map[string]int{}, max(0, r.Plan.Behaviour().Drain.Grace)
	for _, turn := range r.Turns {
		for _, p := range turn.Evicted {
			i, seen := index[p.Workload]
			if !seen {
				i, index[p.Workload], all = len(all), len(all), append(all, evictee{workload: p.Workload})
			}
			e := &all[i]
			e.pods = append(e.pods, p.Pod)
			if grace := cmp.Or(forced, p.Spec.Grace()); grace > e.grace || !seen {
				e.grace, e.node = grace, turn.Node.Name
			}
		}
	}
	slices.SortStableFunc(all, func(a, b evictee) int { return cmp.Compare(b.grace, a.grace) })
	return all
}

func (r *roll) outlives(e evictee) bool {
	// Under a second is no limit, or a slip that has its own finding.
	return r.Plan.DrainLimit() >= time.Second && e.grace+r.Experience.HandOff >= r.Plan.DrainLimit()
}

// mendDrain is the smallest change that lets a pod stop within the drain timeout.
func (r *roll) mendDrain(e evictee) policy.Text {
	roller, room := r.Plan.Behaviour(), max(handOffRoom, policy.RoundUp(r.Experience.HandOff, time.Minute))
	if roller.TimeoutKey == "" {
		return policy.Say("This roller's drain timeout is fixed. If %s needs more than %s to stop, move it before the roll.", policy.Name(e.workload), policy.Span(r.Plan.DrainLimit()))
	}
	enough := policy.RoundUp(e.grace+room, time.Minute)
	if roller.Max > 0 && enough > roller.Max {
		return policy.Say("This roller's drain timeout is at most %s. If %s needs that long to stop, move it before the roll.", policy.Span(roller.Max), policy.Name(e.workload))
	}
	value := policy.Span(enough)
	if roller.InSeconds {
		value = fmt.Sprintf("%.0f", enough.Seconds())
	}
	mend := policy.Say("Set `%s` to %s, which leaves room for the storage hand-off: %.0f s + %.0f min = %s.", roller.TimeoutKey, value, e.grace.Seconds(), room.Minutes(), policy.Span(enough))
	if roller.NodeDeadline > 0 && roller.NodeDeadline <= enough {
		mend += " Raise `spec.jobActiveDeadlineSecs` above that."
	}
	return mend
}

// graceOutlivesDrain is one finding, since one timeout is the cause. An accepted
// workload gets its own, so that accepting it hides no other.
func graceOutlivesDrain(r *roll) (found []policy.Finding) {
	var others []evictee
	for _, e := range r.slowest {
		if !r.outlives(e) {
			break
		}
		if _, accepted := r.Exceptions.Accepts(GraceOutlivesDrain, e.workload, r.Snapshot.At); accepted {
			found = append(found, r.graceFinding(e, nil))
		} else {
			others = append(others, e)
		}
	}
	if len(others) > 0 {
		found = append(found, r.graceFinding(others[0], others[1:]))
	}
	return found
}

func (r *roll) graceFinding(e evictee, others []evictee) policy.Finding {
	message := policy.Say("%s may take %.0f s to stop", policy.Name(e.workload), e.grace.Seconds())
	if handOff := r.Experience.HandOff; handOff > 0 {
		message += policy.Say(", plus a measured %s for the storage hand-off", policy.Span(handOff))
	}
	message += policy.Say(", which is not below the drain timeout of %s. The roller then %s.", policy.Span(r.Plan.DrainLimit()), r.Plan.Behaviour().OnExpiry)
	if len(others) > 0 {
		names := make([]string, len(others))
		for i, other := range others {
			names[i] = other.workload
		}
		message += policy.Say(" The same goes for %s.", policy.Names(names))
	}
	var pods []string
	for _, each := range append([]evictee{e}, others...) {
		for _, pod := range each.pods {
			pods = append(pods, pod.Ref())
		}
	}
	slices.Sort(pods)
	return policy.Finding{
		Pods: slices.Compact(pods),
		Rule: GraceOutlivesDrain, Severity: policy.Risky, Node: e.node, Object: e.workload, Source: r.Plan.DrainTimeout.Source,
		Message: message, Remedy: r.mendDrain(e), Fingerprint: policy.Digest(e.grace, r.Plan.DrainLimit()),
	}
}

func (r *roll) drains() bool { return len(r.Turns) > 0 && r.Plan.Behaviour().Drain.Enabled }

// stuckRoll is how long it takes for a stuck drain of the last node to fail, or 0 if it never does.
func (r *roll) stuckRoll() time.Duration {
	if !r.drains() || r.Plan.DrainLimit() == 0 {
		return 0
	}
	return r.Turns[len(r.Turns)-1].Start + r.Plan.DrainLimit()
}

// outerLimit is a timeout around the whole roll.
type outerLimit struct {
	link policy.Link
	policy.Setting
	name policy.Text
}

func (r *roll) outerLimits() []outerLimit {
	if r.Plan.Behaviour().InCluster && !r.Plan.JobTimeout.Set { // unless a deploy job is said to wait for it
		return nil
	}
	return slices.DeleteFunc([]outerLimit{
		{policy.LinkJob, r.Plan.JobTimeout, "the deploy job's `timeout-minutes`"},
		{policy.LinkQueue, r.Plan.QueueTimeout, "the merge queue's check timeout"},
	}, func(l outerLimit) bool { return l.Value <= 0 || len(r.Turns) == 0 })
}

// mendOuter is the smallest change that lets the roll fit a limit, or "" if it does.
func (r *roll) mendOuter(l outerLimit) policy.Text {
	const margin, longestTimeout = 5 * time.Minute, 6 * time.Hour // GitHub's, for hosted jobs and for the queue
	needed := max(r.Duration, r.stuckRoll())
	switch enough := policy.RoundUp(needed+margin, margin); {
	case needed < l.Value && (r.stuckRoll() > 0 || !r.drains()):
		return ""
	case needed < l.Value:
		return policy.Say("Set `%s`, so that a stuck drain fails first.", r.Plan.Behaviour().TimeoutKey)
	case enough > longestTimeout:
		return policy.Say("GitHub allows at most %.0f minutes for %s, so roll fewer nodes in one deploy.", longestTimeout.Minutes(), l.name)
	default:
		return policy.Say("Raise %s to %.0f minutes.", l.name, enough.Minutes())
	}
}

func rollOutlivesQueue(r *roll) []policy.Finding {
	var limits, mends []policy.Text
	f := policy.Finding{Rule: RollOutlivesQueue, Severity: policy.Risky}
	for _, l := range r.outerLimits() {
		if mend := r.mendOuter(l); mend != "" {
			limits, mends = append(limits, policy.Say("%s (%s)", l.name, policy.Span(l.Value))), append(mends, mend)
			f.Source = cmp.Or(f.Source, l.Source)
		}
	}
	if len(limits) == 0 {
		return nil
	}
	var stuck policy.Text
	if r.stuckRoll() > 0 {
		stuck = policy.Say(", and a stuck drain takes %s to fail, which on the last node is %s into the roll", policy.Span(r.Plan.DrainLimit()), policy.Span(r.stuckRoll()))
	} else if r.drains() {
		stuck = ", and a stuck drain never fails"
	}
	f.Message = policy.Say("The roll should take %s (%s)%s. That does not fit %s, so the PR would be thrown out with the roll unfinished.",
		policy.Span(r.Duration), r.paceOrigin(), stuck, policy.List(limits))
	f.Remedy = policy.Join(slices.Compact(mends), " ")
	f.Fingerprint = policy.Digest(r.Plan.DrainLimit(), r.Plan.JobTimeout.Value, r.Plan.QueueTimeout.Value, len(r.Turns))
	return []policy.Finding{f}
}

func (r *roll) paceOrigin() policy.Text {
	pace := func(measured, assumed time.Duration) string {
		if measured > 0 {
			return "a measured " + policy.Span(measured)
		}
		return "an assumed " + policy.Span(assumed)
	}
	return policy.Say("%s, each with %s to drain and %s to restart, plus any wait for storage", policy.Count(len(r.Turns), "node"),
		pace(r.Experience.Drain, sim.AssumedDrain), pace(r.Experience.Restart, sim.AssumedRestart))
}

// chain is every limit that is known, innermost first.
func (r *roll) chain() (chain []policy.Limit) {
	if len(r.Turns) == 0 {
		return nil
	}
	add := func(link policy.Link, d time.Duration, origin, mend policy.Text) {
		chain = append(chain, policy.Limit{Link: link, Seconds: int64(d.Seconds()), Origin: origin, Mend: mend})
	}
	var mend policy.Text
	if len(r.slowest) > 0 && r.slowest[0].grace > 0 {
		e := r.slowest[0]
		add(policy.LinkGrace, e.grace, policy.Say("the grace period of %s", policy.Name(e.workload)), "")
		if r.outlives(e) {
			mend = r.mendDrain(e)
		}
	}
	drainOrigin := policy.Say("the default for %s", cmp.Or(r.Plan.Roller, policy.Kubectl))
	if r.Plan.DrainTimeout.Set && r.Plan.DrainTimeout.Value == r.Plan.DrainLimit() {
		drainOrigin = origin(r.Plan.DrainTimeout.Source)
	} else if r.Plan.DrainLimit() > 0 && r.Plan.DrainLimit() == r.Plan.Behaviour().NodeDeadline {
		drainOrigin = "the deadline of the node's Job"
	}
	if r.drains() {
		add(policy.LinkDrain, r.Plan.DrainLimit(), drainOrigin, mend)
		add(policy.LinkStuckRoll, r.stuckRoll(), "the nodes before the last, then one drain timeout", "")
	}
	add(policy.LinkExpectedRoll, r.Duration, r.paceOrigin(), "")
	if last := len(chain) - 1; r.drains() && (r.stuckRoll() == 0 || r.stuckRoll() > r.Duration) { // either may be the longer
		chain[last-1], chain[last] = chain[last], chain[last-1]
	}
	for _, l := range r.outerLimits() {
		add(l.link, l.Value, origin(l.Source), r.mendOuter(l))
	}
	return chain
}

func origin(s policy.Source) policy.Text {
	switch {
	case s.File == "":
		return policy.Quote(cmp.Or(s.Key, "as given"))
	case s.Line == 0:
		return policy.Quote(s.File)
	}
	return policy.Say("%s, line %d", policy.Quote(s.File), s.Line)
}
