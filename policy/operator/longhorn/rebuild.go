package longhorn

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/sim"
)

const (
	// assumedSpeed is how fast a node takes in replica data, in bytes a second. No field of Longhorn gives one.
	assumedSpeed = 50 << 20
	// retryBackoff is the usual pause before a rebuild that a detach aborted starts again.
	retryBackoff = 2 * time.Minute
)

func copyTime(size int64) time.Duration {
	return max(time.Minute, (time.Duration(size/assumedSpeed) * time.Second).Round(time.Minute))
}

func dataOf(volumes []*volume) (size int64) {
	for _, v := range volumes {
		size += v.Status.ActualSize
	}
	return size
}

func bytes(size int64) string {
	if size < 1<<30 {
		return fmt.Sprintf("%d MiB", size>>20)
	}
	return fmt.Sprintf("%.0f GiB", float64(size)/(1<<30))
}

func (c *controller) rebuildsDisabled() bool {
	return c.settings.number("concurrent-replica-rebuild-per-node-limit") == 0
}

func (c *controller) rebuildsNow(v *volume) bool {
	return v.attached() || c.either(v.Spec.OfflineRebuilding, "offline-replica-rebuilding")
}

// interrupted reports whether the volume was rebuilding until this drain took its pod away. Waiting first would have mended it.
func (c *controller) interrupted(v *volume) bool {
	return !c.rebuildsNow(v) && slices.ContainsFunc(c.w.Draining, func(n *sim.Node) bool { return slices.Contains(c.hosts[n].detached, v) })
}

// cannotRebuild says why Longhorn is not going to give the volume another replica, or is empty.
func (c *controller) cannotRebuild(v *volume) policy.Text {
	switch {
	case v.healthyReplicas() == 0:
		return "there is no healthy replica to copy"
	case c.rebuildsDisabled():
		return "rebuilding is switched off"
	case !c.rebuildsNow(v) && !c.interrupted(v):
		return "a detached volume is not rebuilt"
	case slices.ContainsFunc(v.replicas, (*replica).reusable):
		return ""
	}
	if _, d := c.diskFor(v); d == nil {
		return "no disk can take another"
	}
	return ""
}

func (c *controller) rebuildRemedy(v *volume) policy.Text {
	switch {
	case c.rebuildsDisabled():
		return "Set Longhorn's `concurrent-replica-rebuild-per-node-limit` above 0."
	case v.short() && !c.rebuildsNow(v) && !c.interrupted(v):
		return "Attach the volume until it has rebuilt, or turn on Longhorn's `offline-replica-rebuilding`."
	}
	return "Make room for a replica on another node: free or add a disk, or allow scheduling on it."
}

// rebuild gives the volumes all the replicas that they can get.
func (c *controller) rebuild(volumes ...*volume) {
	for _, v := range volumes {
		for _, r := range v.replicas {
			if v.short() && r.reusable() {
				r.state = healthy
			}
		}
		for v.short() && c.addReplica(v) {
			if i := slices.IndexFunc(v.replicas, func(r *replica) bool { return r.state == failed }); i >= 0 {
				v.replicas[i].remove()
			}
		}
		v.after = nil
	}
}

// progress is how far the snapshot shows the volume's rebuild to be.
func (c *controller) progress(v *volume) string {
	for _, engine := range Engines.In(c.w.Snapshot) {
		for _, rebuild := range engine.Status.RebuildStatus {
			if engine.Spec.VolumeName == v.Name && rebuild.IsRebuilding {
				// In steps, so that a comment is not rewritten at every percent.
				return fmt.Sprintf(" (over %d%% done)", rebuild.Progress/25*25)
			}
		}
	}
	return ""
}

// Cordoned lets the rebuilds that have had their time finish, and starts over those that this drain will abort.
func (c *controller) Cordoned(n *sim.Node) {
	h := c.hosts[n]
	h.drainBegan = c.w.Clock
	c.degraded = slices.DeleteFunc(c.degraded, func(v *volume) bool {
		if v.after != nil && v.rebuiltAt <= c.w.Clock && c.cannotRebuild(v) == "" {
			c.rebuild(v)
		}
		return !v.short()
	})
	for _, p := range n.Pods {
		if !p.Running() {
			continue
		}
		for _, v := range c.used[p] {
			h.detached = append(h.detached, v)
			if v.after != nil {
				v.rebuiltAt = max(v.rebuiltAt, c.w.Clock+retryBackoff+copyTime(v.Status.ActualSize))
			}
		}
	}
}

// Restarted fails the node's replicas of attached volumes, which then rebuild.
func (c *controller) Restarted(n *sim.Node) {
	h := c.hosts[n]
	h.running = true
	var lost, offline []*volume
	for _, r := range slices.Clone(h.replicas) {
		v := r.volume
		if r.state == healthy && !v.covered(h) {
			// The last copy cannot fall behind. If it went while in use, or for good, that is worth saying.
			if (n.Wiped || v.attached()) && !h.stalled {
				offline = append(offline, v)
			}
			continue
		}
		if n.Wiped {
			r.remove()
		} else if v.attached() {
			r.state = failed
		}
		if v.short() && !slices.Contains(lost, v) {
			lost = append(lost, v)
		}
	}
	if len(offline) > 0 {
		c.w.Report(n, c.lastCopyGoes(n, offline))
	}
	took := c.resync(lost)
	for _, v := range lost {
		if v.after == nil {
			v.after, v.rebuiltAt = h, c.w.Clock+took
		}
		if !slices.Contains(c.degraded, v) {
			c.degraded = append(c.degraded, v)
		}
	}
	h.lost = lost
	if c.awaited && !n.Deleted {
		c.awaitHealth(h, took)
	}
}

func (c *controller) resync(volumes []*volume) time.Duration {
	if len(volumes) == 0 {
		return 0
	}
	return cmp.Or(c.w.Experience.Resync, copyTime(dataOf(volumes)))
}

func (c *controller) lastCopyGoes(n *sim.Node, volumes []*volume) *sim.Cause {
	cause := &sim.Cause{
		Rule: LastReplica, Severity: policy.Risky, Kind: volumes[0].kind(), Object: volumes[0].label(),
		Text:   policy.Say("it restarts with the only healthy replica of %s, which is in use and goes offline", named(volumes)),
		Remedy: "Give the volume more replicas, and have the roller wait between nodes until they are healthy.",
		Edits:  c.secondReplicas(volumes),
	}
	if n.Wiped {
		cause.Severity, cause.Text = policy.Blocked, policy.Say("its disks would be lost, and it holds the only replica of %s", named(volumes))
	}
	return cause
}
