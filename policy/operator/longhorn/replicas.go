package longhorn

import (
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/sim"
)

// held is the second half of the release test: whether the drain policy will not give the replica up.
func (c *controller) held(r *replica) bool {
	drainPolicy, v := c.settings["node-drain-policy"], r.volume
	switch {
	case drainPolicy == evictAll:
		return true
	case drainPolicy == alwaysAllow, r.state == rebuilding, v.covered(r.host):
		return false
	}
	stopped := r.state == failed || !v.attached() || slices.Contains(r.host.detached, v)
	return drainPolicy != allowStopped || !stopped
}

// heldVolumes are the volumes of a host's held replicas, by what will relieve them.
type heldVolumes struct{ behind, outpaced, moved, salvaged, stranded []*volume }

func (c *controller) sortHeld(h *host) (held heldVolumes) {
	for _, r := range h.replicas {
		if !c.held(r) {
			continue
		}
		v, group := r.volume, &held.stranded
		mends := !v.covered(h) && c.cannotRebuild(v) == "" && v.short()
		switch {
		case mends && !slices.ContainsFunc(v.healthyAtFirst, func(other *host) bool { return other != h }):
			group = &held.behind
		case mends:
			group = &held.outpaced
		case c.salvageable(v):
			group = &held.salvaged
		case c.wantsToMove(r) && c.movable(r):
			group = &held.moved
		}
		if !slices.Contains(*group, v) {
			*group = append(*group, v)
		}
	}
	return held
}

// explainReplicas takes what time mends first, so that the lasting causes are what is left.
func (c *controller) explainReplicas(h *host) *sim.Cause {
	held := c.sortHeld(h)
	switch behind, salvaged := held.behind, held.salvaged; {
	case len(behind) > 0:
		return &sim.Cause{
			Rule: LastReplica, Severity: policy.Wait, Kind: behind[0].kind(), Object: behind[0].label(), Clear: func() { c.rebuild(behind...) },
			Text:   policy.Say("it holds the only healthy replica of %s, and Longhorn is still rebuilding another%s", named(behind), c.progress(behind[0])),
			Remedy: "Wait for the rebuild to finish.",
		}
	case len(salvaged) > 0:
		return &sim.Cause{
			Rule: LastReplica, Severity: policy.Wait, Kind: salvaged[0].kind(), Object: salvaged[0].label(), Clear: func() { salvage(salvaged) },
			Text:   policy.Say("every replica of %s has failed, and Longhorn has yet to salvage them", named(salvaged)),
			Remedy: "Wait for the salvage.",
		}
	case len(held.outpaced) > 0:
		return c.outpaced(h, held.outpaced)
	case len(held.moved) > 0:
		return c.evicting(h, held.moved)
	}
	if cause := c.peerStarting(held.stranded); cause != nil {
		return cause
	}
	return c.strandedOn(h, held.stranded)[0]
}

// peerStarting finds a node whose replicas will count again as soon as its instance manager is up.
func (c *controller) peerStarting(volumes []*volume) *sim.Cause {
	for _, v := range volumes {
		for _, r := range v.replicas {
			if r.state != healthy || r.host.running || !r.host.Open() {
				continue
			}
			if why := c.w.Down("the instance manager", r.host.instanceManagers); why != nil && why.Clear != nil {
				return &sim.Cause{
					Rule: LastReplica, Severity: policy.Wait, Kind: v.kind(), Object: v.label(), Clear: func() { r.host.running = true },
					Text:   policy.Say("it holds the only usable replica of %s until the instance manager on %s has started", named([]*volume{v}), policy.Name(r.host.Name)),
					Remedy: "Wait for it to become Ready.",
				}
			}
		}
	}
	return nil
}

// wantsToMove reports whether Longhorn tries to take the replica off its cordoned node: by its
// drain policy, or to keep the data beside a pod that has gone elsewhere.
func (c *controller) wantsToMove(r *replica) bool {
	drainPolicy, user := c.settings["node-drain-policy"], c.hosts[r.volume.node()]
	return drainPolicy == evictAll || drainPolicy == evictIfLast ||
		r.volume.Spec.DataLocality == "best-effort" && user != nil && user.takesReplicas()
}

// movable reports whether Longhorn can take the replica off its node.
func (c *controller) movable(r *replica) bool {
	if r.state != healthy {
		return r.volume.healthyReplicas() > 0 // it is simply cleaned up
	}
	_, d := c.diskFor(r.volume)
	return d != nil && !c.rebuildsDisabled()
}

// lastToFail returns the replicas of a faulted volume that auto-salvage would bring back.
func lastToFail(v *volume) []*replica {
	failedAt := func(r *replica) time.Time {
		t, _ := time.Parse(time.RFC3339, r.Spec.FailedAt) // the zero time is never the last
		return t
	}
	candidates := slices.DeleteFunc(slices.Clone(v.replicas), func(r *replica) bool {
		return r.state != failed || r.Spec.HealthyAt == "" || !r.host.Ready() || r.host.storage == nil || !r.host.storage.Spec.accepts() || !r.onUsableDisk()
	})
	if len(candidates) == 0 {
		return nil
	}
	last := failedAt(slices.MaxFunc(candidates, func(a, b *replica) int { return failedAt(a).Compare(failedAt(b)) }))
	return slices.DeleteFunc(candidates, func(r *replica) bool { return last.Sub(failedAt(r)) > time.Minute })
}

func (c *controller) salvageable(v *volume) bool {
	return v.Status.Robustness == "faulted" && v.healthyReplicas() == 0 && c.settings.on("auto-salvage") && len(lastToFail(v)) >= 2
}

func salvage(volumes []*volume) {
	for _, v := range volumes {
		for _, r := range lastToFail(v) {
			r.state = healthy
		}
	}
}
