package policy

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Plan describes a roll as a repository or the flags state it. It holds what
// was written; the roller's row in the table says what then applies. The zero
// Plan rolls every node under kubectl.
type Plan struct {
	Roller Roller
	// Mode picks among the ways in which one roller can drain.
	Mode Mode

	// Target is the Talos version to reach, as "v1.13.9". Empty rolls every node.
	Target string
	// Kubernetes is the version that the repository pins, if it does.
	Kubernetes string
	// Change is what the roll changes besides the Talos version.
	Change Change

	// Selector limits the roll to some nodes; nil is all of them.
	Selector *metav1.LabelSelector
	// Parallel is how many nodes drain at once; 0 means 1.
	Parallel int
	Drain    DrainOptions

	DrainTimeout Setting
	// StorageWait is how long the roller waits between nodes for storage to be healthy.
	StorageWait Setting
	// NodeDeadline bounds one node's whole turn, as system-upgrade-controller's Job deadline does.
	NodeDeadline Setting
	JobTimeout   Setting
	QueueTimeout Setting

	Shutdown NodeShutdown
}

// Change is a set of reasons, other than the version, for nodes to roll.
type Change uint8

const (
	// Reboot restarts every node in place, whatever version it runs.
	Reboot Change = 1 << iota
	// NewImage changes the boot image, which also deletes autoscaled nodes.
	NewImage
)

// DrainOptions are the drain flags that a repository sets. Nil keeps the roller's default.
type DrainOptions struct {
	Enabled          *bool
	Force            *bool
	IgnoreDaemonSets *bool
	DeleteEmptyDir   *bool
	DisableEviction  *bool
	// Grace replaces each pod's own grace period.
	Grace *time.Duration
	// Pods limits the drain to some pods.
	Pods *metav1.LabelSelector
}

// Setting is a duration as somebody wrote it. Unset and 0 are different things.
type Setting struct {
	Value time.Duration
	Set   bool
	// Source is where it is written, or where it would be.
	Source Source
	// Comment is the comment beside it, which may record why.
	Comment string
}

// Source is a place in a repository. With no File, Key is a flag or a GitHub setting.
type Source struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Key  string `json:"key,omitempty"`
}

// NodeShutdown is the kubelet's graceful node shutdown as a repository configures it.
type NodeShutdown struct {
	// Grace and CriticalGrace are shutdownGracePeriod and shutdownGracePeriodCriticalPods.
	Grace, CriticalGrace Setting
	// Groups is shutdownGracePeriodByPodPriority.
	Groups []ShutdownGroup
	// Talos is set when these come from a Talos machine patch, where the defaults and logind differ.
	Talos bool
	// InhibitDelays has each logind file's InhibitDelayMaxSec, in any order.
	InhibitDelays []Setting
}

// ShutdownGroup is the time that the kubelet gives pods from one priority up.
type ShutdownGroup struct {
	Priority int32
	Grace    Setting
}
