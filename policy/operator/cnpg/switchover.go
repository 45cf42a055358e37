package cnpg

import (
	"cmp"
	"slices"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/sim"
)

// NoSwitchover is a primary that the operator will not move off a cordoned node.
var NoSwitchover = policy.NewRule("no-switchover")

// Reconcile switches over each primary on a draining node, where the operator's conditions hold.
func (c *controller) Reconcile() (changed bool) {
	for p := range c.w.Leaving() {
		if d := c.databases[p]; d != nil && isPrimary(p) && c.obstacle(d, p) == nil {
			successor := sim.Pick(c.w, sim.Successors(d.instances))
			c.assign(p, "replica")
			c.assign(successor, "primary")
			changed = true
		}
	}
	return changed
}

func (c *controller) assign(p *sim.Pod, role string) {
	for _, key := range roleLabels {
		c.w.Relabel(p, key, role)
	}
}

// completeRoles gives each instance the role that it is about to have, when a change of primary has left none labelled.
func (c *controller) completeRoles(d *database) {
	if !d.switching || slices.ContainsFunc(d.instances, isPrimary) {
		return
	}
	for _, p := range d.instances {
		if p.Name == d.Status.TargetPrimary {
			c.assign(p, "primary")
		} else {
			c.assign(p, "replica")
		}
	}
}

func (c *controller) Explain(p *sim.Pod) *sim.Cause {
	d := c.databases[p]
	if d == nil || !isPrimary(p) {
		return nil
	}
	cause := c.obstacle(d, p).After(policy.Say("it runs the primary of %s, whose budget opens only after a switchover", policy.Name(d.Ref())))
	if cause.Rule != sim.OperatorDown {
		// An unwell instance keeps its own rule, since it closes the replicas' budget too, and is one cause.
		cause.Object, cause.Fingerprint = cmp.Or(cause.Object, d.Ref()), policy.Digest(d.Spec.Instances, d.Annotations, cause.Fingerprint)
	}
	return cause
}

func blocked(text, remedy policy.Text) *sim.Cause {
	return &sim.Cause{Rule: NoSwitchover, Severity: policy.Blocked, Text: text, Remedy: remedy}
}

// idle says why the operator is doing nothing for the database, or is nil.
func (c *controller) idle(d *database) *sim.Cause {
	if d.Annotations.Loop == "disabled" {
		return blocked(policy.Say("the operator is paused for %s by `cnpg.io/reconciliationLoop`", policy.Name(d.Ref())),
			"Remove that annotation once the work that it was set for is done.")
	}
	return c.w.Down("the CloudNativePG operator", c.operator)
}

// obstacle is the first of the operator's conditions for a switchover that does not hold, or nil.
func (c *controller) obstacle(d *database, primary *sim.Pod) *sim.Cause {
	if d.Spec.Instances == 1 {
		return blocked("with one instance there is nothing to switch over to", "Give the database a second instance.")
	}
	if cause := c.idle(d); cause != nil {
		return cause
	}
	if d.fenced(primary) {
		return blocked("the primary is fenced", "Lift the fence once the work that it was set for is done.")
	}
	if d.switching {
		return &sim.Cause{
			Rule: NoSwitchover, Severity: policy.Wait, Text: "a change of primary is already under way", Remedy: "Wait for it to finish.",
			Clear: func() { d.switching = false },
		}
	}
	successors := sim.Successors(d.instances)
	// A Pending instance counts as failed, and the operator then stops insisting that all are Ready.
	if len(successors) > 0 && slices.ContainsFunc(d.instances, (*sim.Pod).Pending) {
		return nil
	}
	if unwell := sim.Unwell(d.instances); unwell != nil {
		return c.w.Why(unwell).After("the operator does that only with its instances Ready")
	}
	if d.missing > 0 {
		cause := blocked(policy.Say("only %d of its %d instances exist", d.Spec.Instances-d.missing, d.Spec.Instances), "See the Cluster's status for why the rest are not created.")
		if d.Status.Phase == "Creating a new replica" && len(successors) > 0 {
			cause.Severity, cause.Remedy, cause.Clear = policy.Wait, "Wait for the new replica to join.", func() { d.missing = 0 }
		}
		return cause
	}
	if i := slices.IndexFunc(d.instances, func(p *sim.Pod) bool { return p != primary && p.On == primary.On }); i >= 0 {
		cause := blocked("a replica on the same node has to leave first", "Keep the instances on different nodes, with required anti-affinity.")
		cause.Behind = d.instances[i]
		return cause
	}
	if len(successors) == 0 {
		return blocked("every replica is on a cordoned node", "Uncordon a replica's node.")
	}
	return nil
}
