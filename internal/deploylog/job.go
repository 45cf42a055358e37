package deploylog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy/history"
)

const jobStart = "Current runner version:"

// job follows the runner's account of a job: which step is running, and which have failed.
type job struct {
	unwrapper
	roll roll

	header *header
	step   step
	// actions are the open steps of composite actions, outermost first.
	actions []action
	// outer is the digest of the workflow's own step that is running.
	outer    uint64
	failures []failure

	jobColumn, stepColumn string
	// started and ended tell whether the runner's first and last lines were seen.
	started, ended, hasText bool
}

type step struct {
	name string
	// digest tells a rerun of the same script. It is 0 until the step's header has been read.
	digest         uint64
	script, failed bool
	// complaint is the last line that looked like an error.
	complaint string
}

type action struct {
	name           string
	failuresBefore int
}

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

func newJob() *job {
	j := &job{}
	j.roll.onDrain = func(node string) {
		j.markRetried(func(f failure) bool { return f.Node == "" || f.Node == node })
	}
	return j
}

func (j *job) read(l *line) {
	j.hasText = true
	if l.job != "" && (l.job != j.jobColumn || l.step != j.stepColumn) {
		j.nextColumn(l)
	}
	if j.header != nil {
		if !j.header.add(l) {
			j.endHeader(l)
		}
		return
	}
	text := l.text
	switch {
	case strings.HasPrefix(text, "##[") && !l.indented:
		j.readTag(l)
	case strings.HasPrefix(text, "Error: ") && runnerEnding(text[len("Error: "):]) != "":
		j.readError(l, text[len("Error: "):]) // as the web page shows the tag
	case strings.HasPrefix(text, jobStart):
		j.nextJob(l)
		j.started, j.ended = true, false
	case text == "Post job cleanup." || text == "Cleaning up orphan processes":
		j.nextStep(l, cmp.Or(j.columnName(), strings.TrimSuffix(keep(text), ".")))
		j.ended = true
	case text[0] == '+' && strings.HasPrefix(strings.TrimLeft(text, "+"), " "): // a shell's trace
	default:
		if looksLikeError(text) && !strings.HasPrefix(text, refusal) {
			j.step.complaint = keep(text)
		}
		j.roll.read(l)
	}
}

func (j *job) readTag(l *line) {
	switch text := l.text; {
	case strings.HasPrefix(text, groupRun):
		j.header = newHeader(l)
	case strings.HasPrefix(text, "##[start-action "):
		name := keep(cmp.Or(markerField(text, "display"), markerField(text, "id")))
		j.nextStep(l, name)
		if len(j.actions) < mostKept {
			j.actions = append(j.actions, action{name, len(j.failures)})
		}
	case strings.HasPrefix(text, "##[end-action "):
		j.endAction(l)
	case strings.HasPrefix(text, "##[error]"):
		j.readError(l, text[len("##[error]"):])
	case strings.HasPrefix(text, "##[group]"):
		l.text = text[len("##[group]"):]
		j.roll.read(l)
	}
}

func (j *job) endHeader(l *line) {
	h := j.header
	j.header = nil
	if !h.echo {
		for i := range h.held {
			j.read(&h.held[i])
		}
		return
	}
	digest := h.digest.Sum64()
	if len(j.actions) == 0 {
		j.nextStep(l, cmp.Or(j.columnName(), h.title))
		j.outer = digest
		for i := range j.failures {
			// The workflow runs the same composite action again, so it forgave the first run.
			if f := &j.failures[i]; f.outer == digest {
				f.final = false
			}
		}
	}
	j.step.digest, j.step.script = digest, h.script
	j.markRetried(func(f failure) bool { return f.digest == digest })
}

func (j *job) endAction(l *line) {
	ending := action{failuresBefore: len(j.failures)}
	if last := len(j.actions) - 1; last >= 0 {
		ending, j.actions = j.actions[last], j.actions[:last]
	}
	outcome := markerField(l.text, "outcome")
	if len(j.failures) <= ending.failuresBefore {
		switch outcome {
		case "failure":
			j.fail(l, history.CauseOtherStep, "")
		case "cancelled":
			j.fail(l, history.CauseCancelled, "")
		}
	}
	own := min(ending.failuresBefore, len(j.failures))
	if cmp.Or(markerField(l.text, "conclusion"), outcome) == "success" {
		j.failures = j.failures[:own]
	}
	for i := own; i < len(j.failures); i++ {
		j.failures[i].final = true
	}
	name := j.columnName()
	if len(j.actions) > 0 {
		name = j.actions[len(j.actions)-1].name
	}
	j.nextStep(l, name)
	j.step.script = true // so that only the runner's own words fail what is between steps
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
		l.text = message
		j.roll.read(l)
		// A script may annotate an error and carry on. An action has no other way to fail.
		if !j.step.script {
			j.fail(l, history.CauseOtherStep, message)
		}
		return
	}
	if last := len(j.failures) - 1; last >= 0 && cause != history.CauseOtherStep {
		// A limit acts by cancelling, and a cancelled process may exit with an error of its own.
		f := &j.failures[last]
		if cause == history.CauseJobTimeout && f.Cause == history.CauseCancelled || j.step.failed && f.Cause == history.CauseUnknown {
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

func (j *job) nextStep(l *line, name string) {
	j.settleRetries()
	j.roll.endStep(l)
	j.step = step{name: name}
}

func (j *job) nextColumn(l *line) {
	if j.header != nil {
		j.endHeader(l)
	}
	if l.job != j.jobColumn {
		j.nextJob(l)
	}
	j.jobColumn, j.stepColumn = strings.Clone(l.job), strings.Clone(l.step)
	j.nextStep(l, j.columnName())
}

func (j *job) columnName() string {
	if j.stepColumn == "UNKNOWN STEP" {
		return ""
	}
	return keep(j.stepColumn)
}

// nextJob starts another job in the same file. Nothing that it does forgives the one before.
func (j *job) nextJob(l *line) {
	j.roll.abandon(l)
	j.nextStep(l, j.columnName())
	j.actions = nil
	for i := range j.failures {
		j.failures[i].final, j.failures[i].outer = true, 0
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

func looksLikeError(text string) bool {
	for _, opening := range [...]string{"✗", "❌", "error", "Error", "ERROR", "fatal", "FATAL", "FAIL", "panic:"} {
		if text[0] == opening[0] && strings.HasPrefix(text, opening) {
			return true
		}
	}
	return false
}
