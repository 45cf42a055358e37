// Package rook plays Rook-Ceph's part in a roll. At rest one OSD may go. Once it
// has, the operator frees the rest of its failure domain and closes every other
// domain, with a budget each, until Ceph has recovered.
package rook

import (
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/sim"
)

// Operator is Rook-Ceph. Its budgets tell its state, so it reads no custom resource.
var Operator = sim.Operator{Start: start}

// CephRecovering is a failure domain that Rook keeps closed while Ceph recovers.
var CephRecovering = policy.NewRule("ceph-recovering")

const restingBudget, monitorBudget = "rook-ceph-osd", "rook-ceph-mon-pdb"

type controller struct {
	sim.Idle
	w              *sim.World
	operator, osds []*sim.Pod
	// opened are the resting budgets that are lifted for the current node.
	opened []*sim.Budget
}

func start(w *sim.World) sim.Controller {
	used := false
	for _, b := range w.Budgets {
		if strings.HasPrefix(b.Name, "rook-ceph-") {
			for _, p := range b.Pods {
				p.Modelled, used = true, true
			}
		}
	}
	if !used {
		return nil
	}
	w.Skip("how long Ceph takes to recover between nodes")
	return &controller{w: w, operator: w.Labelled("app", "rook-ceph-operator"), osds: w.Labelled("app", "rook-ceph-osd")}
}

// Reconcile lifts the resting budget once the drain has taken its first OSD.
func (c *controller) Reconcile() (changed bool) {
	for p := range c.w.Leaving() {
		for _, b := range p.Budgets() {
			if b.Name == restingBudget && sim.Any(c.operator) && !slices.ContainsFunc(b.Ailing(), func(osd *sim.Pod) bool { return osd.Spec.NodeName != p.On.Name }) {
				b.Off, c.opened, changed = true, append(c.opened, b), true
			}
		}
	}
	return changed
}

func (c *controller) Restarted(*sim.Node) {
	for _, b := range c.opened {
		b.Off = false
	}
	c.opened = nil
}

func (c *controller) Explain(p *sim.Pod) *sim.Cause {
	budgets := p.Budgets()
	if len(budgets) == 0 {
		return nil
	}
	b, daemons, state := budgets[0], c.osds, policy.Text("its placement groups are still recovering")
	switch allowance := b.Spec.MaxUnavailable; {
	case b.Name == monitorBudget && allowance != nil && allowance.String() == "0": // Rook takes off one for each monitor that is down
		daemons, state = b.Pods, "a monitor is out of quorum"
	case !strings.HasPrefix(b.Name, restingBudget):
		return nil
	}
	link := policy.Say("Rook keeps %s closed until Ceph is healthy", policy.Name(b.Ref()))
	if down := c.w.Down("the Rook operator", c.operator); down != nil {
		return down.After(link)
	}
	if b.Name == restingBudget {
		return nil // an OSD elsewhere is down, as the budget's own arithmetic tells
	}
	cause := &sim.Cause{Severity: policy.Wait, Text: state, Remedy: "Wait for Ceph to recover.", Clear: func() { b.Off = true }}
	if daemon := sim.Unwell(slices.DeleteFunc(slices.Clone(daemons), func(p *sim.Pod) bool { return p.Replaced() || p.Finished() })); daemon != nil {
		cause = c.w.Why(daemon)
	}
	cause.Rule, cause.Object = CephRecovering, b.Namespace
	return cause.After(link)
}
