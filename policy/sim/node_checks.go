package sim

import (
	"slices"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

var (
	NodeNotReady   = policy.NewRule("node-not-ready")
	NodeCordoned   = policy.NewRule("node-cordoned")
	QuorumLost     = policy.NewRule("quorum-lost")
	DrainAborts    = policy.NewRule("drain-aborts")
	PodNotReplaced = policy.NewRule("pod-not-replaced")
)

// checkNode reports what is wrong with a node's turn before any pod is touched.
func (w *World) checkNode(n *Node) {
	if !n.ready {
		cause := w.unready(n)
		if (w.roller.DrainsOnly || n.turn.Deleted) && !slices.ContainsFunc(n.Pods, func(p *Pod) bool { return !p.Stays() && p.Running() }) {
			cause.Severity, cause.Text = policy.Note, "it is not Ready, but has nothing to evict"
		}
		w.Report(n, cause)
	}
	if n.Spec.Unschedulable && !n.turn.Deleted {
		w.Report(n, &Cause{
			Rule: NodeCordoned, Severity: policy.Note, Object: n.Name,
			Text:   "it is cordoned already, so it takes no pods before its turn, and the roll will uncordon it",
			Remedy: "Uncordon it first if it is fit for work; if it was cordoned for a reason, cordon it again afterwards.",
		})
	}
	if n.ControlPlane() && n.ready {
		w.checkQuorum(n)
	}
	w.strandedByWebhooks(n)
}

func (w *World) unready(n *Node) *Cause {
	cause := &Cause{
		Rule: NodeNotReady, Severity: policy.Blocked, Object: n.Name,
		Text:   policy.Say("%s is not Ready, so its pods cannot stop and the roll cannot see it come back", policy.Name(n.Name)),
		Remedy: policy.Say("Repair %s, or remove it from the cluster.", policy.Name(n.Name)),
	}
	if w.Recent(n.Status.Conditions.Get("Ready").Changed) {
		cause.Severity = policy.Wait
		cause.Remedy = policy.Say("%s went down in the last %s. If it does not come back, repair or remove it.", policy.Name(n.Name), policy.Span(startupAllowance))
	}
	return cause
}

// checkQuorum takes Ready control planes for etcd members, since on Talos etcd is no pod.
func (w *World) checkQuorum(n *Node) {
	var members, left int
	var down []*Node
	for _, other := range w.Nodes {
		switch {
		case !other.ControlPlane():
			continue
		case !other.ready:
			down = append(down, other)
		case other.turn == nil || !slices.Contains(w.Draining, other):
			left++
		}
		members++
	}
	quorum := members/2 + 1
	if left >= quorum {
		return
	}
	cause := &Cause{
		Rule: QuorumLost, Severity: policy.Blocked, Fingerprint: policy.Digest(members, len(down), w.Plan.Parallel),
		Text:   policy.Say("restarting it leaves %d of %s, and etcd needs %d", left, policy.Count(members, "control plane"), quorum),
		Remedy: "Run three control planes, and roll them one at a time.",
	}
	switch {
	case members == 1:
		cause.Severity, cause.Text = policy.Risky, "it is the only control plane, so the Kubernetes API is down while it restarts"
		cause.Remedy = "Run three control planes, or accept the outage in the policy file."
	case len(down) == 0 && members > 2: // they all come back, so this is an outage and no stall
		cause.Severity, cause.Remedy = policy.Risky, "Roll the control planes one at a time."
	case len(down) > 0:
		why := w.unready(down[0])
		if cause.Remedy = why.Remedy; why.Severity == policy.Wait {
			cause.Severity = policy.Wait
		}
		cause.Text += policy.Say(" (%s is not Ready)", policy.Name(down[0].Name))
	}
	w.Report(n, cause)
}

// abortedBy returns the cause if kubectl's drain, with the roller's flags, refuses to start because of the pod.
func (w *World) abortedBy(p *Pod) *Cause {
	drain := w.roller.Drain
	cause := func(problem, remedy policy.Text) *Cause {
		return &Cause{
			Rule: DrainAborts, Severity: policy.Blocked, Object: p.Workload(), Remedy: remedy,
			Text: policy.Say("the drain refuses to start, because %s %s", policy.Name(p.Workload()), problem),
		}
	}
	switch {
	case p.health == finished, p.Annotations.Mirror != nil:
	case p.Stays():
		if !drain.IgnoreDaemonSets {
			daemons := cause("is a DaemonSet", "Set the roller's drain to ignore DaemonSets, which leaves their pods running.")
			daemons.Object = ""
			return daemons
		}
	case p.owner.bare && !drain.Force:
		return cause("has no controller", "Give the pod a controller, or remove it if it is no longer needed.")
	case !drain.DeleteEmptyDir && slices.ContainsFunc(p.Spec.Volumes, func(v cluster.Volume) bool { return v.EmptyDir != nil }):
		return cause("keeps data in an `emptyDir`", "Move that data to a persistent volume, or stop the workload for the roll.")
	}
	return nil
}

// checkFinalizers warns of a pod that the drain must wait for until someone else's controller lets it go.
func (w *World) checkFinalizers(p *Pod) {
	if finalizer := foreignFinalizer(p.Pod); finalizer != "" && p.health != stuck && !p.Replaced() && !w.roller.Drain.SkipsOverdue {
		w.Report(p.On, &Cause{
			Rule: PodStuckTerminating, Severity: policy.Risky, Object: p.Workload(),
			Text:   policy.Say("the drain waits for %s until its finalizer %s is removed", p.name(), policy.Name(finalizer)),
			Remedy: "Make sure that the finalizer's controller keeps running during the roll, or accept this in the policy file.",
		})
	}
}

// reportLosses names the workloads that were running before a roll that finished, and are not after it.
func (w *World) reportLosses() {
	if policy.Worst(w.result.Findings) > policy.Risky {
		return
	}
	for _, p := range w.Pods {
		if !p.Replaced() || !p.Ready() || p.Terminating() || p.Healthy() || p.Home != nil {
			continue
		}
		cause := w.Why(p)
		cause.Rule, cause.Severity, cause.Object = PodNotReplaced, policy.Note, p.Workload()
		cause.Text = "the roll finishes, but " + cause.Text
		w.Report(w.nodes[p.Spec.NodeName], cause)
	}
}
