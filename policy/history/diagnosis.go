package history

import "time"

// Diagnosis is what a deploy job's log says.
type Diagnosis struct {
	Cause Cause `json:"cause"`
	// Problem names a usual failure that Cause has no value for, or is empty.
	Problem Problem `json:"problem,omitempty"`
	// Step is the one that really failed, and Line is its error as the log has it.
	Step string `json:"step,omitempty"`
	Line string `json:"line,omitempty"`
	Node string `json:"node,omitempty"`
	// Pods are those that the final error names, or else those still refused when the drain was cut short,
	// as sorted "namespace/name". One has no namespace if the log gives none.
	Pods []string `json:"pods"`
	// Stopping are those of Pods that were evicted but did not stop. The others were never evicted.
	Stopping []string `json:"stopping,omitempty"`
	// Refused are the pods that were still being refused when the drain was cut short, with no error of its own.
	Refused []string `json:"refused,omitempty"`
	// Drains are in log order, retries included.
	Drains []Drain `json:"drains"`
	// TimeoutSeconds is the drain timeout that the error states, or 0.
	TimeoutSeconds int64 `json:"timeoutSeconds,omitempty"`
	// FailedAt is zero when nothing failed or the log has no timestamps.
	FailedAt time.Time `json:"failedAt,omitzero"`
	// Reason says why the cause is unknown, such as an expired log.
	Reason string `json:"reason,omitempty"`
}

// Drain is one node's drain as a log shows it.
type Drain struct {
	Node string `json:"node"`
	// Seconds is nil in a log without timestamps.
	Seconds  *int64    `json:"seconds"`
	Finished bool      `json:"finished"`
	Started  time.Time `json:"started,omitzero"`
}

// Cause is why a deploy failed.
type Cause string

const (
	CauseNone          Cause = "none"
	CauseDrainRefused  Cause = "drain-refused"
	CauseDrainSlowStop Cause = "drain-slow-stop"
	CauseStorageWait   Cause = "storage-wait"
	CauseNodeNotReady  Cause = "node-not-ready"
	CauseProviderQuota Cause = "provider-quota"
	CauseJobTimeout    Cause = "job-timeout"
	CauseCancelled     Cause = "cancelled"
	CauseOtherStep     Cause = "other-step"
	CauseUnknown       Cause = "unknown"
)

// Problem is a failure with a known next step.
type Problem string

const (
	EtcdUnhealthy      Problem = "etcd-unhealthy"
	ImageUnavailable   Problem = "image-unavailable"
	InstallerFailed    Problem = "installer-failed"
	VersionUnsupported Problem = "version-unsupported"
	NodeNotBack        Problem = "node-not-back"
	WebhookDown        Problem = "webhook-down"
	HealthCheckFailing Problem = "health-check-failing"
	Unreachable        Problem = "unreachable"
	RunnerLost         Problem = "runner-lost"
)

// InDrain reports whether the deploy ended while a node was draining, whatever ended it.
func (d Diagnosis) InDrain() bool {
	if d.Cause == CauseDrainRefused || d.Cause == CauseDrainSlowStop {
		return true
	}
	return d.Cause != CauseNone && len(d.Drains) > 0 && !d.Drains[len(d.Drains)-1].Finished
}
