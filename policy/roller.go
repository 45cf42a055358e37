package policy

import (
	"cmp"
	"time"
)

// Roller is the tool that drains and restarts the nodes.
type Roller string

const (
	KSail                   Roller = "ksail"
	Talosctl                Roller = "talosctl"
	Tuppr                   Roller = "tuppr"
	SystemUpgradeController Roller = "system-upgrade-controller"
	Rancher                 Roller = "rancher"
	Kubectl                 Roller = "kubectl"
)

// Rollers lists every roller.
var Rollers = []Roller{KSail, Talosctl, Tuppr, SystemUpgradeController, Rancher, Kubectl}

// Mode is one of a roller's ways to drain. The zero Mode is its usual one.
type Mode string

const (
	// OnNode is Talos draining itself, as it does before 1.13 and under --legacy.
	OnNode Mode = "on-node"
	// OwnDrain is tuppr draining before it calls talosctl.
	OwnDrain Mode = "own-drain"
	// Provisioning is Rancher's provisioning Cluster, as opposed to RKE1.
	Provisioning Mode = "provisioning"
)

// Order is the sequence in which a roller takes nodes.
type Order int

const (
	WorkersFirstByName Order = iota
	WorkersFirstByAddress
	OwnNodeFirstByName
	Unpredictable
)

// Behaviour is one row of the roller table.
type Behaviour struct {
	Order Order
	// RedrainsDone is set when nodes already on the target are drained all the same.
	RedrainsDone bool
	// SkipsDowngrades is set when a node that is ahead of the target is left alone.
	SkipsDowngrades bool
	// RecyclesAutoscaled is set when autoscaled nodes stand outside the roll,
	// and are deleted when the boot image changes.
	RecyclesAutoscaled bool
	// DrainsOnly is set when the roller does not wait for a node to be Ready again.
	DrainsOnly bool
	// AfterMerge is set when the roll starts from the default branch, not in the merge queue.
	AfterMerge bool
	// InCluster is set when a controller does the roll, so that no merge queue waits for it.
	InCluster bool

	Drain Drain

	// TimeoutKey is the setting for the drain timeout. It is empty when the timeout is fixed.
	TimeoutKey string
	// InSeconds is set when that setting takes a number of seconds and no unit.
	InSeconds bool
	// Unset and Zero are the drain timeouts that then apply. 0 is no limit.
	Unset, Zero time.Duration
	// Min and Max bound what the roller accepts, where it checks.
	Min, Max time.Duration
	// NodeDeadline is the default limit on one node's whole turn.
	NodeDeadline time.Duration
	// OnExpiry finishes the sentence "When a drain times out, the roller …".
	OnExpiry string
	// RebootsAnyway is set when a failed drain costs protection instead of stopping the roll.
	RebootsAnyway bool
	// StorageWaitKey is the setting that makes it wait for storage between nodes, if there is one.
	StorageWaitKey string
}

// Drain is how pods are taken off a node.
type Drain struct {
	Enabled, Force, IgnoreDaemonSets, DeleteEmptyDir, DisableEviction bool
	// LeavesUnmanaged is set when pods with no controller stay on the node.
	LeavesUnmanaged bool
	// SkipsOverdue is set when the drain stops waiting for a pod that is past its deletion time.
	SkipsOverdue bool
	// Grace replaces each pod's own grace period when it is positive.
	Grace time.Duration
}

type rollerMode struct {
	roller Roller
	mode   Mode
}

var (
	thorough = Drain{Enabled: true, Force: true, IgnoreDaemonSets: true, DeleteEmptyDir: true}
	onNode   = Drain{Enabled: true, IgnoreDaemonSets: true, DeleteEmptyDir: true, LeavesUnmanaged: true, Grace: time.Minute}
)

var behaviours = map[rollerMode]Behaviour{
	{Kubectl, ""}: {
		DrainsOnly: true, Drain: thorough, TimeoutKey: "--timeout", Unset: 10 * time.Minute,
		OnExpiry: "fails and leaves the node cordoned",
	},
	{KSail, ""}: {
		Order: WorkersFirstByAddress, RedrainsDone: true, SkipsDowngrades: true, RecyclesAutoscaled: true,
		Drain:      Drain{Enabled: true, Force: true, IgnoreDaemonSets: true, DeleteEmptyDir: true, SkipsOverdue: true},
		TimeoutKey: "spec.cluster.talos.drainTimeout", Unset: 10 * time.Minute, Zero: 10 * time.Minute,
		OnExpiry:       "uncordons the node and ends the roll",
		StorageWaitKey: "spec.cluster.talos.storageHealthTimeout",
	},
	{Talosctl, ""}: {
		AfterMerge: true, Drain: thorough, TimeoutKey: "--drain-timeout", Unset: 5 * time.Minute, Zero: 5 * time.Minute,
		OnExpiry: "exits without a reboot and leaves the node cordoned",
	},
	{Talosctl, OnNode}: {
		AfterMerge: true, Drain: onNode, Unset: 5 * time.Minute,
		OnExpiry: "reboots the node anyway", RebootsAnyway: true,
	},
	{Tuppr, ""}: {
		Order: OwnNodeFirstByName, AfterMerge: true, InCluster: true, Drain: thorough, Unset: 5 * time.Minute,
		OnExpiry:       "fails that node's upgrade and leaves it cordoned",
		StorageWaitKey: "spec.healthChecks",
	},
	{Tuppr, OnNode}: {
		Order: OwnNodeFirstByName, AfterMerge: true, InCluster: true, Drain: onNode, Unset: 5 * time.Minute,
		OnExpiry: "reboots the node anyway", RebootsAnyway: true,
		StorageWaitKey: "spec.healthChecks",
	},
	{Tuppr, OwnDrain}: {
		Order: OwnNodeFirstByName, AfterMerge: true, InCluster: true, Drain: thorough, Unset: 10 * time.Minute,
		OnExpiry:       "uncordons the node and tries again a minute later",
		StorageWaitKey: "spec.healthChecks",
	},
	{SystemUpgradeController, ""}: {
		Order: Unpredictable, AfterMerge: true, InCluster: true,
		Drain:      Drain{Enabled: true, IgnoreDaemonSets: true, DeleteEmptyDir: true},
		TimeoutKey: "spec.drain.timeout", NodeDeadline: 15 * time.Minute,
		OnExpiry: "fails that node's Job and leaves the node cordoned",
	},
	{Rancher, ""}: {
		AfterMerge: true, Drain: thorough,
		TimeoutKey: "upgrade_strategy.node_drain_input.timeout", InSeconds: true, Unset: 2 * time.Minute, Min: time.Second, Max: 3 * time.Hour,
		OnExpiry: "gives up that try",
	},
	{Rancher, Provisioning}: {
		AfterMerge: true, Drain: thorough,
		TimeoutKey: "spec.rkeConfig.upgradeStrategy.workerDrainOptions.timeout", InSeconds: true, Unset: 10 * time.Minute, Zero: 10 * time.Minute,
		OnExpiry: "tries again with the node still cordoned",
	},
}

// Behaviour is the roller's row with the plan's own drain flags applied.
func (p Plan) Behaviour() Behaviour {
	b := behaviours[rollerMode{cmp.Or(p.Roller, Kubectl), p.Mode}]
	override(&b.Drain.Enabled, p.Drain.Enabled)
	override(&b.Drain.Force, p.Drain.Force)
	override(&b.Drain.IgnoreDaemonSets, p.Drain.IgnoreDaemonSets)
	override(&b.Drain.DeleteEmptyDir, p.Drain.DeleteEmptyDir)
	override(&b.Drain.DisableEviction, p.Drain.DisableEviction)
	override(&b.Drain.Grace, p.Drain.Grace)
	if p.NodeDeadline.Set {
		b.NodeDeadline = p.NodeDeadline.Value
	}
	return b
}

// DrainLimit is the drain timeout that really applies. 0 is no limit.
func (p Plan) DrainLimit() time.Duration {
	b, limit := p.Behaviour(), p.DrainTimeout.Value
	switch {
	case !p.DrainTimeout.Set || b.TimeoutKey == "":
		limit = b.Unset
	case limit <= 0:
		limit = b.Zero
	}
	if b.NodeDeadline > 0 && (limit == 0 || b.NodeDeadline < limit) {
		return b.NodeDeadline
	}
	return limit
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}
