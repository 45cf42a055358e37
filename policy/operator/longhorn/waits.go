package longhorn

import (
	"cmp"
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/sim"
)

// comfortable is twice an estimate, in round figures.
func comfortable(took time.Duration) time.Duration {
	const step = 5 * time.Minute
	return max(2*step, policy.RoundUp(2*took, step))
}

// outpaced is a drain that can only wait for the rebuild of the volumes.
func (c *controller) outpaced(volumes []*volume) *sim.Cause {
	slowest := slices.MaxFunc(volumes, func(a, b *volume) int { return cmp.Compare(a.rebuiltAt, b.rebuiltAt) })
	earlier, lost := policy.Text("an earlier node"), volumes
	if slowest.after != nil {
		earlier, lost = policy.Name(slowest.after.Name), slowest.after.lost
	}
	plan, took := c.w.Plan, c.resync(lost)
	limit := policy.Text("with no timeout")
	if plan.DrainLimit() > 0 {
		limit = policy.Say("inside its %s timeout", policy.Span(plan.DrainLimit()))
	}
	remedy := policy.Say("Wait after each node until every Longhorn volume is healthy; allow %s.", policy.Span(comfortable(took)))
	if key := plan.Behaviour().StorageWaitKey; key != "" {
		remedy = policy.Say("Have the roller wait between nodes until Longhorn is healthy: set `%s`, allowing %s.", key, policy.Span(comfortable(took)))
	}
	var aborted policy.Text
	if i := slices.IndexFunc(volumes, c.interrupted); i >= 0 {
		aborted = policy.Say("; the pod of %s has no other node, so its eviction stops that rebuild until the drain has failed", named(volumes[i:i+1]))
	}
	return &sim.Cause{
		Rule: RebuildOutpaced, Severity: policy.Risky, Object: slowest.Namespace, Remedy: remedy, Source: plan.StorageWait.Source,
		Fingerprint: policy.Digest(plan.DrainLimit(), plan.StorageWait.Value),
		Text: policy.Say("by its turn it holds the only healthy replica of %s, so its drain must wait, %s, for %s to rebuild %s: %s%s",
			policy.Count(len(volumes), "volume"), limit, earlier, bytes(dataOf(lost)), c.estimate(took), aborted),
		Clear: func() {
			c.w.Clock = max(c.w.Clock, slowest.rebuiltAt)
			c.rebuild(volumes...)
		},
	}
}

// awaitHealth is the roller's wait between nodes, which lasts until no volume is degraded or faulted.
func (c *controller) awaitHealth(h *host, took time.Duration) {
	wait := c.w.Plan.StorageWait
	c.w.Clock += took
	for _, v := range c.degraded {
		if c.cannotRebuild(v) == "" {
			c.rebuild(v)
		}
		if v.short() && (v.attached() || v.Status.Robustness == "faulted") && !c.salvageable(v) {
			c.w.Report(h.Node, &sim.Cause{
				Rule: StorageWait, Severity: policy.Blocked, Object: v.label(), Remedy: c.rebuildRemedy(v),
				Text: policy.Say("the roller waits after it for healthy storage, but %s has %d of %s, and %s",
					named([]*volume{v}), v.healthyReplicas(), policy.Count(v.Spec.NumberOfReplicas, "replica"), cmp.Or(c.cannotRebuild(v), "no disk can take another")),
			})
		}
	}
	if took >= wait.Value {
		severity := policy.Note // an assumed speed is too weak a reason for more
		if c.w.Experience.Resync > 0 {
			severity = policy.Risky
		}
		c.w.Report(h.Node, &sim.Cause{
			Rule: StorageWait, Severity: severity, Source: wait.Source, Fingerprint: policy.Digest(wait.Value),
			Text:   policy.Say("the roller waits up to %s after it for %s to rebuild, which takes %s", policy.Span(wait.Value), bytes(dataOf(h.lost)), c.estimate(took)),
			Remedy: policy.Say("Allow %s for that wait.", policy.Span(comfortable(took))),
		})
	}
}
