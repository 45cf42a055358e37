package deploylog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy/history"
)

// rank is how much a line tells of why a roll failed.
type rank uint8

const (
	noError     rank = iota
	exitCode         // something failed
	maybeError       // the line sounds like an error
	plainError       // it is one
	knownError       // it has a cause or a problem
	finalError       // KSail ended on it
	failedDrain      // whatever follows is cleaning up
)

// fault is an error that nothing has yet shown to be overcome.
type fault struct {
	history.Diagnosis
	rank rank
	// text is the line, which is made fit to quote only if it counts. number is its place in the log.
	text   []byte
	at     stamp
	number int
	// retried is set once its work has begun again, and waiting while its drain goes on.
	retried, waiting bool
	// ignored is set once Talos has gone on from a drain that failed, as it does.
	ignored bool
	// budget and lostContact are what a drain's error has said so far. unnamed is set while it has named no pod.
	budget, lostContact, interrupted, unnamed bool
}

// faults are at most one to a node. One with no node stands for whichever comes next.
type faults []*fault

func (f *fault) concerns(node string) bool { return f.Node == "" || node == "" || f.Node == node }

// yieldsTo reports whether a later error of the same node is the better one to report.
func (f *fault) yieldsTo(later *fault) bool {
	isNamed := func(f *fault) bool { return f.Cause != history.CauseOtherStep || f.Problem != "" }
	switch {
	case f.retried && (later.rank >= knownError || later.rank == plainError && f.rank < failedDrain),
		f.ignored && later.rank >= plainError:
		return true
	case later.rank != f.rank:
		return later.rank > f.rank
	}
	// What follows a known error is often a dump of the cluster's state, with more of them.
	return f.rank == failedDrain || !isNamed(f) || f.rank == finalError && isNamed(later)
}

// add keeps an error, unless a better one stands. It returns the fault that it kept, or nil.
func (r *roll) add(l *line, text string, later fault) *fault {
	const longest = 16 << 10
	const mostFaults = 100
	i := slices.IndexFunc(r.faults, func(f *fault) bool { return f.concerns(later.Node) })
	if i < 0 && len(r.faults) == mostFaults {
		i = 0
	}
	var f *fault
	switch {
	case i < 0:
		f = &fault{}
	case !r.faults[i].yieldsTo(&later):
		if f := r.faults[i]; f.Node == "" && f.rank < failedDrain && later.rank >= plainError {
			f.Node = keep(later.Node)
		}
		return nil
	default:
		f = r.faults[i]
		r.faults = slices.Delete(r.faults, i, i+1)
	}
	if later.Node == "" || later.Node == f.Node {
		later.Node = f.Node
	} else {
		later.Node = keep(later.Node)
	}
	later.text, later.at, later.number = append(f.text[:0], text[:min(len(text), longest)]...), l.at, r.lines
	*f = later
	r.faults = append(r.faults, f)
	return f
}

func (r *roll) forget(overcome func(*fault) bool) { r.faults = slices.DeleteFunc(r.faults, overcome) }

// said is what the phrases of one line add up to.
type said struct {
	meanings uint64
	node     string
	// steps counts the phrases that tell of progress.
	steps int
	// cause and problem are the phrases that give them, if any.
	cause, problem *form
}

func (s *said) has(meanings ...meaning) bool {
	for _, m := range meanings {
		if s.meanings&(1<<m) != 0 {
			return true
		}
	}
	return false
}

func sum(matches []match) (s said) {
	for i := range matches {
		m := &matches[i]
		s.meanings |= 1 << m.means
		if m.means <= replaysConsole {
			s.steps++
		}
		// The drain's own error is nearer to the node than what wraps it.
		if m.node != "" && (s.node == "" || m.means == drainFails || m.cause != "") {
			s.node = m.node
		}
		if m.cause != "" && (s.cause == nil || m.order < s.cause.order) {
			s.cause = m.form
		}
		if m.problem != "" && (s.problem == nil || m.order < s.problem.order) {
			s.problem = m.form
		}
	}
	return s
}

func (s *said) failsDrain() bool {
	return s.has(drainFails, drainWaits, drainGoesOn, neverEvicted, neverStopped) || s.has(budgetRefuses) && !s.has(podRefused)
}

// rankOf judges a line that is not about a drain.
func (r *roll) rankOf(l *line, s *said) rank {
	level := level(l.text)
	switch {
	case s.meanings == 0 && level != 'E' && !l.annotated && !mayBeTracker(l.text) && l.text != "timeout": // as most lines are
		return noError
	case s.has(survived), level == 'W':
		return noError
	case strings.HasPrefix(l.text, "✗"):
		return finalError
	case s.cause != nil, s.problem != nil:
		return knownError
	case s.has(fails):
		return plainError
	case s.has(quiet, fromTalos), level == 'I':
		return noError
	case s.has(passesOnExit) && !l.recalled:
		return exitCode
	case level == 'E', s.has(isError), l.annotated, s.steps == 0 && r.trackedIn(l.text) != "":
		return plainError
	case s.has(soundsWrong, timesOut, losesContact, interrupted) && !s.has(tracked, restarting, unready), l.text == "timeout":
		return maybeError
	}
	return noError
}

func mayBeTracker(text string) bool { return text[0] == '"' || text[0] == '*' }

// trackedIn is the node of a line of talosctl's tracker, which prints either a known state or the node's error.
func (r *roll) trackedIn(text string) string {
	if !mayBeTracker(text) {
		return ""
	}
	node, _, _ := holeAfter(strings.TrimPrefix(text, "* "), "{node}")
	_, listed, _ := strings.Cut(strings.TrimSuffix(r.watched, "]"), "[")
	if _, is := r.tracked[node]; !is && !slices.Contains(strings.Fields(listed), node) {
		return ""
	}
	return node
}

func (r *roll) readError(l *line, s *said, rank rank) {
	found := fault{rank: rank, Diagnosis: history.Diagnosis{Cause: history.CauseOtherStep}}
	if s.cause != nil {
		found.Cause = s.cause.cause
	}
	if s.problem != nil {
		found.Problem = s.problem.problem
	}
	found.Node = s.node
	switch {
	case found.Cause == history.CauseProviderQuota && found.Node == "":
	case found.Node == "" || found.Node == r.address:
		found.Node = cmp.Or(r.busyNode(), field(l.text, "machine"))
		if found.Node == "" && s.cause != nil && len(r.drains) > 0 { // a wait between turns
			found.Node = r.drains[len(r.drains)-1].Node
		}
	}
	state, is := r.tracked[found.Node]
	noAnswer := found.Problem == history.Unreachable || found.Problem == "" && (s.has(timesOut) || l.text == "timeout")
	if is && state != tracked && s.cause == nil && noAnswer {
		found.Cause, found.Problem, found.rank = history.CauseNodeNotReady, "", knownError
	}
	if rank == finalError && r.implicitEnd && s.cause != nil {
		r.endAll(l, true) // KSail got past the drain, or the error would be the drain's
	}
	text := l.text
	if rank == exitCode && len(r.lastWords) > 0 {
		text = view(r.lastWords)
	}
	r.add(l, text, found)
}

// continueError joins a line to an error that ended in a colon, such as "1 error occurred:", to be read again as one.
func (r *roll) continueError(l *line) *line {
	last := len(r.faults) - 1
	if last < 0 {
		return l
	}
	f := r.faults[last]
	if f.number != r.lines-1 || f.rank == failedDrain || f.text[len(f.text)-1] != ':' || len(f.text) > longestQuote {
		return l
	}
	r.faults = r.faults[:last]
	return &line{text: string(f.text) + " " + l.text, at: l.at, annotated: f.rank >= plainError}
}

func (f *fault) diagnosis() history.Diagnosis {
	d := f.Diagnosis
	said := line{text: string(f.text), at: f.at}
	d.Line, d.FailedAt = quotable(said.text), said.time()
	if f.rank != failedDrain {
		return d
	}
	switch {
	case f.lostContact && f.Problem == "":
		d.Cause, d.Problem = history.CauseOtherStep, history.Unreachable
	case f.interrupted && !f.budget:
		d.Cause, d.Reason = history.CauseUnknown, "the drain was interrupted"
	case len(f.Pods) > len(f.Stopping), f.budget && len(f.Pods) == 0:
		d.Cause = history.CauseDrainRefused
	case len(f.Pods) > 0:
		d.Cause = history.CauseDrainSlowStop
	case f.waiting:
		d.Cause, d.Reason = history.CauseUnknown, "the log ends during a drain"
	default:
		d.Cause = history.CauseOtherStep
	}
	return d
}

// worst is the error that best explains a failure now, or nil. Words that only sound like one count while they are recent.
func (r *roll) worst() (worst *fault) {
	const recent = 20
	for _, f := range r.faults {
		if (f.rank >= plainError || r.lines-f.number <= recent) && (worst == nil || f.rank >= worst.rank) {
			worst = f
		}
	}
	return worst
}

// explain says why the roll stopped, by errors of at least a rank. Refusals that go on outweigh all but the roller's last word.
func (r *roll) explain(l *line, least rank) (found history.Diagnosis, ok bool) {
	f := r.worst()
	if refused := r.pods.stillRefused(l.at.time()); len(refused) > 0 && (f == nil || f.rank < finalError || f.retried) {
		last := refused[len(refused)-1]
		found = history.Diagnosis{Cause: history.CauseDrainRefused, Node: last.node, Line: quotable(last.line), FailedAt: last.at.time()}
		found.Pods = r.pods.refs(refused)
		found.Refused = found.Pods
		if f != nil && f.rank >= plainError {
			found.Node = cmp.Or(found.Node, f.Node)
		}
		return found, true
	}
	if f == nil || f.rank < least {
		return found, false
	}
	return f.diagnosis(), true
}
