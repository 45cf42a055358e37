package longhorn

import (
	"cmp"
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/operator/tuppr"
	"github.com/draingate/draingate/policy/sim"
)

// rollerWaits reports whether the roller holds the next node until Longhorn is healthy.
// Under tuppr a health check does that, with no limit, and only for the volumes that it looks at.
func (c *controller) rollerWaits() bool {
	plan := c.w.Plan
	return plan.StorageWait.Value > 0 || len(c.volumes) > 0 &&
		!slices.ContainsFunc(c.volumes, func(v *volume) bool { return !tuppr.WaitsFor(plan, tuppr.Longhorn, &v.Meta) })
}

// basis is how a rebuild's length is known.
func (c *controller) basis() policy.Basis {
	if c.w.Experience.Resync > 0 {
		return policy.Measured
	}
	return policy.Estimated
}

// allow is the edit that gives a timeout room for the longest rebuild of the roll, whichever node's that is.
func (c *controller) allow(timeout policy.Timeout, took time.Duration) []policy.Edit {
	if c.fullest == 0 {
		for _, h := range c.byIndex {
			var size int64
			for _, r := range h.replicas {
				size += r.volume.Status.ActualSize
			}
			c.fullest = max(c.fullest, size)
		}
	}
	const step = 5 * time.Minute
	took = max(took, cmp.Or(c.w.Experience.Resync, copyTime(c.fullest)))
	reason := policy.Say("Longhorn needs about %s to rebuild a node's replicas (%s), and this allows twice that.", policy.Span(took), c.basis())
	return []policy.Edit{policy.Set(timeout, max(2*step, policy.RoundUp(2*took, step)), reason)}
}

// drainWaits is a drain that cannot end before a moment. It is no finding if that leaves room in its timeout.
func (c *controller) drainWaits(h *host, until time.Duration, basis policy.Basis, volumes []*volume) *sim.Cause {
	plan, limit := c.w.Plan, h.Turn().Patience()
	cause := &sim.Cause{
		Severity: policy.Blocked, Basis: basis, Kind: cluster.Namespaces.Name, Object: volumes[0].Namespace,
		Numbers:     policy.Numbers{Expected: policy.SecondsOf(until - h.drainBegan), Limit: policy.SecondsOf(limit)},
		Fingerprint: policy.Digest(limit, plan.StorageWait.Value),
	}
	if cause.Tight() {
		cause.Rule = RebuildOutpaced
	}
	return cause
}

// outpaced is a drain that can only wait for the rebuild of the volumes.
func (c *controller) outpaced(h *host, volumes []*volume) *sim.Cause {
	slowest := slices.MaxFunc(volumes, func(a, b *volume) int { return cmp.Compare(a.rebuiltAt, b.rebuiltAt) })
	earlier, lost := policy.Text("an earlier node"), volumes
	if slowest.after != nil {
		earlier, lost = policy.Name(slowest.after.Name), slowest.after.lost
	}
	took := c.resync(lost)
	cause := c.drainWaits(h, slowest.rebuiltAt, c.basis(), volumes)
	cause.Text = policy.Say("after %s restarts, Longhorn needs about %s to rebuild %s (%s). Until then this node holds the only healthy replicas",
		earlier, policy.Span(took), bytes(dataOf(lost)), c.basis())
	cause.Remedy, cause.Source = "Have the roller wait between nodes until Longhorn is healthy.", c.w.Plan.StorageWait.Source
	if i := slices.IndexFunc(volumes, c.interrupted); i >= 0 {
		cause.Rule, cause.Basis, cause.Numbers, cause.Edits = RebuildOutpaced, policy.Certain, policy.Numbers{}, c.allow(policy.StorageWait, took)
		cause.Text += policy.Say(". The pod of %s has no other node, so its eviction stops that rebuild", named(volumes[i:i+1]))
	} else if cause.Rule != "" {
		cause.Edits = policy.Either(c.allow(policy.StorageWait, took), c.allow(policy.DrainTimeout, took))
		cause.Text += policy.Say(", so its drain must wait %s, and the timeout is %s", policy.Span(cause.Expected.Duration()), policy.Span(cause.Limit.Duration()))
	}
	cause.Clear = func() {
		c.w.Clock = max(c.w.Clock, slowest.rebuiltAt)
		c.rebuild(volumes...)
	}
	return cause
}

// evicting is a drain that waits while Longhorn copies replicas away.
func (c *controller) evicting(h *host, volumes []*volume) *sim.Cause {
	took := copyTime(dataOf(volumes))
	cause := c.drainWaits(h, c.w.Clock+took, policy.Estimated, volumes)
	cause.Text = policy.Say("Longhorn needs about %s to copy %s of replicas off it (estimated), and the drain timeout is %s",
		policy.Span(took), bytes(dataOf(volumes)), policy.Span(cause.Limit.Duration()))
	cause.Remedy, cause.Source = "Give these volumes more replicas, so that none has to be copied.", c.w.Plan.DrainTimeout.Source
	cause.Edits = policy.Either(nil, c.allow(policy.DrainTimeout, cause.Expected.Duration()))
	cause.Clear = func() {
		c.w.Clock += took
		for _, r := range slices.Clone(h.replicas) {
			if slices.Contains(volumes, r.volume) && (r.state != healthy || c.addReplica(r.volume)) {
				r.remove()
			}
		}
	}
	return cause
}

// awaitHealth is the roller's wait between nodes, which lasts until no volume is degraded or faulted.
func (c *controller) awaitHealth(h *host, took time.Duration) {
	c.w.Clock += took
	for _, v := range c.degraded {
		if c.cannotRebuild(v) == "" {
			c.rebuild(v)
		}
		if v.short() && (v.attached() || v.Status.Robustness == "faulted") && !c.salvageable(v) {
			c.w.Report(h.Node, &sim.Cause{
				Rule: StorageWait, Severity: policy.Blocked, Kind: v.kind(), Object: v.label(), Remedy: c.rebuildRemedy(v),
				Text: policy.Say("the roller waits after it for healthy storage, but %s has %d of %s, and %s", named([]*volume{v}),
					v.healthyReplicas(), policy.Count(v.Spec.NumberOfReplicas, "replica"), cmp.Or(c.cannotRebuild(v), "no disk can take another")),
			})
		}
	}
	wait := c.w.Plan.StorageWait
	if numbers := (policy.Numbers{Expected: policy.SecondsOf(took), Limit: policy.SecondsOf(wait.Value)}); numbers.Tight() && c.w.Plan.Roller != policy.Tuppr {
		c.w.Report(h.Node, &sim.Cause{
			Rule: StorageWait, Severity: policy.Blocked, Basis: c.basis(), Numbers: numbers,
			Source: wait.Source, Fingerprint: policy.Digest(wait.Value), Edits: c.allow(policy.StorageWait, took),
			Text: policy.Say("after it restarts, Longhorn needs about %s to rebuild %s (%s), and the roller waits up to %s for that",
				policy.Span(took), bytes(dataOf(h.lost)), c.basis(), policy.Span(wait.Value)),
			Remedy: "Give that wait more time.",
		})
	}
}
