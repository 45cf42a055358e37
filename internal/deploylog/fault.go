package deploylog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/policy/history"
)

// Structured loggers put a backslash before each quote.
var (
	drainedNode  = regexp.MustCompile(`(?:drain node|draining node|pending pods in node) \\?"?([\w.:-]*\w)`)
	statedLimit  = regexp.MustCompile(`(?:\(timeout |global timeout reached: )([0-9.hms]+)`)
	neverEvicted = regexp.MustCompile(`error when evicting pods?[/ ]\\?"([^"\\]+)\\?" (?:-n|from terminating namespace) \\?"([^"\\]+)`)
	neverStopped = regexp.MustCompile(`error when waiting for pod \\?"([^"\\]+)\\?" in namespace \\?"([^"\\]+)`)
	undeletable  = regexp.MustCompile(`cannot delete [^:]*: ((?:[\w.-]+/[\w.-]+(?:, )?)+)`)
	unreadyNode  = regexp.MustCompile(`node (\S+) did not report Ready|for node \\?"([^"\\]+)\\?" to become Ready|condition on nodes/(\S+)` +
		`|for replacement (?:node )?(\S+) (?:to become|readiness)`)
	// The rollers' own advice is to force the drain, which a report must not pass on.
	advice = regexp.MustCompile(`; raise spec\.cluster\.talos\.drainTimeout.*| \(use --force to override\)`)
)

// phrases are the rollers' and providers' words for each cause, the most telling first.
// A group's phrases all hold its key, so that an ordinary line costs few searches.
var phrases = []struct {
	key   string
	cause history.Cause
	any   []string
}{
	{"drain", history.CauseDrainRefused, []string{
		"unable to drain node ", "failed to drain node ", "error draining node ", ": drain node ", "failed to retrieve pods for drain",
	}},
	{"when ", history.CauseDrainRefused, []string{refusal, "error when waiting for pod ", "when an error occurred: "}},
	{"xceeded", history.CauseProviderQuota, []string{"resource_limit_exceeded", "QuotaExceeded", "VcpuLimitExceeded", "InstanceLimitExceeded"}},
	{"QUOTA_EXCEEDED", history.CauseProviderQuota, []string{"QUOTA_EXCEEDED"}},
	{"ge ", history.CauseStorageWait, []string{"storage health gate: ", "timed out waiting for storage volumes"}},
	{"y", history.CauseNodeNotReady, []string{"did not report Ready", "node did not become ready", "to become Ready: ", "wait for ready: "}},
	{"ness: ", history.CauseNodeNotReady, []string{"for node ", "for replacement node "}},
	{"/", history.CauseNodeNotReady, []string{"waiting for the condition on nodes/"}},
}

func causeOf(text string) history.Cause {
	// A roller's error is a chain of "step: reason". A provider's code may stand alone.
	if strings.IndexByte(text, ':') < 0 && strings.IndexByte(text, '_') < 0 {
		return ""
	}
	for _, group := range phrases {
		if strings.Contains(text, group.key) &&
			slices.ContainsFunc(group.any, func(phrase string) bool { return strings.Contains(text, phrase) }) {
			return group.cause
		}
	}
	return ""
}

// readFault reports whether the line is an error of the roller's.
func (r *roll) readFault(l *line) bool {
	text := l.text
	final := strings.HasPrefix(text, "✗")
	cause := causeOf(text)
	switch {
	case cause == history.CauseDrainRefused:
		if !strings.Contains(text, "(will retry") {
			r.readDrainFault(l)
		}
		return true
	case cause == "":
		if final && r.fault != nil && !r.fault.InDrain() && !strings.HasPrefix(r.fault.Line, "✗") {
			r.fault = nil // that was a remark on the way, and this is KSail's error
		}
		return false
	case !final && (r.fault != nil || strings.HasPrefix(text, "⚠") || strings.HasPrefix(text, "Warning")):
		return true // diagnostics after the error, or something that was survived
	}
	found := history.Diagnosis{Cause: cause, Line: keep(text), FailedAt: l.at.time(), Node: r.busyNode()}
	if cause == history.CauseProviderQuota {
		found.Node = r.nodeNamedIn(text)
	} else if match := unreadyNode.FindStringSubmatch(text); match != nil {
		found.Node = keep(cmp.Or(match[1:]...))
	} else if found.Node == "" && len(r.drains) > 0 { // a wait between turns
		found.Node = r.drains[len(r.drains)-1].Node
	}
	if final && r.implicitEnd {
		r.endAll(l, true) // KSail got past the drain, or the error would be the drain's
	}
	r.fault = &found
	return true
}

func (r *roll) readDrainFault(l *line) {
	text := l.text
	var node string
	if match := drainedNode.FindStringSubmatch(text); match != nil {
		node = keep(match[1])
	}
	refused, stopping := podsIn(text, neverEvicted), podsIn(text, neverStopped)
	for _, match := range undeletable.FindAllStringSubmatch(text, mostKept) {
		refused = append(refused, strings.Split(strings.Clone(strings.TrimSuffix(match[1], ", ")), ", ")...)
	}

	// kubectl spreads one failure over several lines, and only the first names the node.
	f := r.fault
	continues := f != nil && (f.InDrain() || f.Cause == history.CauseUnknown) && (node == "" || node == f.Node && len(refused)+len(stopping) == 0)
	if !continues {
		f = &history.Diagnosis{Node: cmp.Or(node, r.busyNode()), Line: keep(advice.ReplaceAllString(text, "")), FailedAt: l.at.time()}
		r.end(l, f.Node, false)
		r.fault = f
	}
	if match := statedLimit.FindStringSubmatch(text); match != nil && f.TimeoutSeconds == 0 {
		limit, _ := time.ParseDuration(match[1]) // 0, for not stated, if it is no duration
		f.TimeoutSeconds = int64(limit / time.Second)
	}
	if len(f.Pods) < mostKept {
		f.Pods, f.Stopping = sorted(slices.Concat(f.Pods, refused, stopping)), sorted(append(f.Stopping, stopping...))
	}

	f.Cause, f.Reason = history.CauseUnknown, "the drain failed without naming a pod"
	switch {
	case strings.Contains(text, "dial tcp"), strings.Contains(text, "connection lost"):
		f.Reason = "the drain lost its connection to the cluster"
	case strings.Contains(text, "context canceled"):
		f.Reason = "the drain was interrupted"
	case len(f.Pods) > len(f.Stopping):
		f.Cause, f.Reason = history.CauseDrainRefused, ""
	case len(f.Pods) > 0:
		f.Cause, f.Reason = history.CauseDrainSlowStop, ""
	}
}

// podsIn finds the pods that a pattern's two groups, name and namespace, match.
func podsIn(text string, pattern *regexp.Regexp) []string {
	var pods []string
	for _, match := range pattern.FindAllStringSubmatch(text, mostKept) {
		pods = append(pods, keep(match[2]+"/"+match[1]))
	}
	return pods
}

func sorted(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
