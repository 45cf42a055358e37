// Package rook plays Rook-Ceph's part in a roll. At rest one OSD may go. Once it
// has, the operator frees the rest of its failure domain and closes every other
// domain, with a budget each, until Ceph has recovered.
package rook

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/sim"
)

// Operator is Rook-Ceph. Its budgets tell its state, so it reads no custom resource.
var Operator = sim.Operator{Start: start}

// CephRecovering is a failure domain that Rook keeps closed while Ceph recovers.
var CephRecovering = policy.NewRule("ceph-recovering")

// OSD is the `app` label of the pods that hold Ceph's data.
const OSD = "rook-ceph-osd"

const restingBudget, monitorBudget = "rook-ceph-osd", "rook-ceph-mon-pdb"

type controller struct {
	sim.Idle
	w              *sim.World
	operator, osds []*sim.Pod
	// opened are the resting budgets that are lifted for the current node.
	opened []*sim.Budget
}

func start(w *sim.World) sim.Controller {
	osds := w.Labelled("app", OSD)
	used := len(osds) > 0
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
	return &controller{w: w, operator: w.Labelled("app", "rook-ceph-operator"), osds: osds}
}

// Reconcile lifts the resting budget once the drain has taken its first OSD.
func (c *controller) Reconcile() (changed bool) {
	for p := range c.w.Leaving() {
		for _, b := range p.Budgets() {
			if b.Name == restingBudget && sim.AnyHealthy(c.operator) && !slices.ContainsFunc(b.Ailing(), func(osd *sim.Pod) bool { return osd.Spec.NodeName != p.On.Name }) {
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
		return c.heldByHost(b)
	}
	link := policy.Say("Rook keeps the PodDisruptionBudget %s closed until Ceph is healthy", policy.Name(b.Ref()))
	if down := c.w.Down("the Rook operator", c.operator); down != nil {
		return down.After(link)
	}
	if b.Name == restingBudget {
		return c.heldByHost(b) // or else an OSD elsewhere is failing, as the budget's own arithmetic tells
	}
	cause := &sim.Cause{Severity: policy.Wait, Text: state, Remedy: "Wait for Ceph to recover.", Clear: func() { b.Off = true }}
	if daemon := sim.Unwell(slices.DeleteFunc(slices.Clone(daemons), func(p *sim.Pod) bool { return p.Replaced() || p.Finished() })); daemon != nil {
		cause = c.why(daemon)
	}
	cause.Rule, cause.Kind, cause.Object = CephRecovering, cluster.Namespaces.Name, b.Namespace
	return cause.After(link)
}

// heldByHost explains a budget that waits for an OSD whose host cannot take it, or returns nil.
func (c *controller) heldByHost(b *sim.Budget) *sim.Cause {
	ailing := b.Ailing()
	i := slices.IndexFunc(ailing, waitsForHost)
	if i < 0 {
		return nil
	}
	cause := c.why(ailing[i])
	cause.Kind, cause.Object = cluster.Budgets.Name, b.Ref()
	return cause.After(policy.Say("the PodDisruptionBudget %s lets no more OSDs go", policy.Name(b.Ref())))
}

func waitsForHost(p *sim.Pod) bool {
	return p.Labels["app"] == OSD && p.Pending() && p.On == nil && p.Spec.NodeSelector[corev1.LabelHostname] != ""
}

// why is World.Why, less the advice to let an OSD run away from its disk.
func (c *controller) why(p *sim.Pod) *sim.Cause {
	if !waitsForHost(p) {
		return c.w.Why(p)
	}
	name := p.Spec.NodeSelector[corev1.LabelHostname]
	cause := &sim.Cause{
		Rule: sim.FitsNowhere, Severity: policy.Blocked, Fingerprint: policy.Digest(name),
		Text:   policy.Say("the OSD %s can run only on %s, where its disk is", policy.Name(p.Workload()), policy.Name(name)),
		Remedy: policy.Say("Bring %s back into service, with room for its OSDs.", policy.Name(name)),
	}
	if slices.Contains(c.w.Draining, c.w.Node(name)) {
		cause.Remedy = "Leave OSDs to Rook's own budgets (`disruptionManagement.managePodBudgets: true`), which free one host at a time."
	}
	return cause
}
