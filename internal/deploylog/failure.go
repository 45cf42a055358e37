package deploylog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy/history"
)

// failure is a step that failed. A log does not show continue-on-error outside
// composite actions, so a failure stands unless a later step does its work again.
type failure struct {
	history.Diagnosis
	digest, outer uint64
	// final is set when the runner said that it was not forgiven.
	final bool
	// retried is set while a later step is doing its work again.
	retried bool
}

// runnerEnding tells the runner's own last words on a step from an error that the step printed.
func runnerEnding(message string) history.Cause {
	switch {
	case strings.HasPrefix(message, "Process completed with exit code"):
		return history.CauseOtherStep
	case !strings.HasPrefix(message, "The ") && !strings.HasPrefix(message, "Canceling since"):
		return ""
	case strings.Contains(message, "exceeded the maximum execution time"),
		strings.HasPrefix(message, "The action") && strings.Contains(message, "has timed out"):
		return history.CauseJobTimeout
	case strings.HasPrefix(message, "The operation was cancel"), strings.HasPrefix(message, "The run was cancel"),
		strings.HasPrefix(message, "The job was cancel"), strings.HasPrefix(message, "Canceling since"),
		strings.Contains(message, "received a shutdown signal"):
		return history.CauseCancelled
	case strings.Contains(message, "lost communication with the server"):
		return history.CauseUnknown
	}
	return ""
}

func (j *job) readError(l *line, message string) {
	cause := runnerEnding(message)
	if cause == "" {
		j.step.complaint = keep(message)
		j.readTagged(l, message)
		// A script may annotate an error and carry on. An action has no other way to fail.
		if !j.step.script {
			j.fail(l, history.CauseOtherStep, message)
		}
		return
	}
	if last := len(j.failures) - 1; last >= 0 && cause != history.CauseOtherStep {
		// A limit acts by cancelling, and a cancelled process may exit with an error of its own.
		f := &j.failures[last]
		unexplained := f.Cause == history.CauseUnknown && (j.step.failed || j.step.digest == 0)
		if unexplained || cause == history.CauseJobTimeout && f.Cause == history.CauseCancelled {
			f.Cause, f.Line, f.Reason = cause, keep(message), ""
			return
		}
	}
	j.fail(l, cause, message)
}

// fail records the running step's failure, once. What the roller said explains
// an exit code, but not a stop from outside.
func (j *job) fail(l *line, cause history.Cause, message string) {
	if j.step.failed {
		return
	}
	j.step.failed = true
	found := history.Diagnosis{Cause: cause, Line: keep(message), FailedAt: l.at.time(), Node: j.roll.busyNode()}
	switch draining := j.roll.draining(); {
	case cause == history.CauseUnknown:
		found.Reason = "the runner was lost"
	case cause != history.CauseOtherStep:
	case j.roll.fault != nil:
		found = *j.roll.fault
	case draining:
		found.Cause, found.Reason = history.CauseUnknown, "the step failed during a drain without saying why"
		found.Line = cmp.Or(j.step.complaint, found.Line)
	default:
		found.Line = cmp.Or(j.step.complaint, found.Line)
		found.Node = j.roll.nodeNamedIn(found.Line)
	}
	if j.roll.draining() {
		found.Refused = j.roll.stillRefused(found.FailedAt)
	}
	j.roll.abandon(l)
	found.Step = j.step.name
	if len(j.failures) < mostKept {
		j.failures = append(j.failures, failure{Diagnosis: found, digest: j.step.digest, outer: j.outer})
	}
}

func (j *job) markRetried(same func(failure) bool) {
	for i := range j.failures {
		if f := &j.failures[i]; !f.final && same(*f) {
			f.retried = true
		}
	}
}

// settleRetries forgets the failures whose work the ending step did again. A step
// that repeats the error and yet passes only printed the log again.
func (j *job) settleRetries() {
	if j.step.failed || j.roll.fault == nil {
		j.failures = slices.DeleteFunc(j.failures, func(f failure) bool { return f.retried })
	}
	for i := range j.failures {
		j.failures[i].retried = false
	}
}

func (j *job) diagnosis() history.Diagnosis {
	for j.header != nil {
		j.endHeader(&j.line)
	}
	j.settleRetries()
	found := j.conclude()
	j.roll.abandon(&j.line)
	found.Drains = j.roll.drains
	if found.Drains == nil {
		found.Drains = []history.Drain{}
	}
	if found.Pods == nil {
		found.Pods = []string{}
	}
	return found
}

func (j *job) conclude() history.Diagnosis {
	if len(j.failures) > 0 {
		first := j.failures[0]
		// The roller ran after this failure, so the workflow must have forgiven it.
		if i := slices.IndexFunc(j.failures, func(f failure) bool { return f.Cause == history.CauseProviderQuota }); i > 0 &&
			!first.final && first.Cause == history.CauseOtherStep {
			first = j.failures[i]
		}
		return first.Diagnosis
	}
	switch {
	case j.roll.fault != nil:
		found := *j.roll.fault
		found.Step = j.step.name
		return found
	case j.ended:
	case !j.hasText:
		return Unreadable("the log is empty")
	case j.roll.draining():
		found := Unreadable("the log ends during a drain")
		found.Node, found.Refused = j.roll.busyNode(), j.roll.stillRefused(j.line.at.time())
		return found
	case !j.started && strings.HasPrefix(j.step.complaint, "✗"):
		return history.Diagnosis{
			Cause: history.CauseOtherStep, Step: j.step.name, Line: j.step.complaint, Node: j.roll.nodeNamedIn(j.step.complaint),
		}
	case j.started || len(j.actions) > 0 || j.roll.unfinished:
		return Unreadable("the log ends before the job does")
	case len(j.roll.drains) == 0:
		return Unreadable("the log shows no roll and no end of a job")
	}
	return history.Diagnosis{Cause: history.CauseNone}
}
