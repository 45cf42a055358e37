package sim

import (
	"cmp"
	"slices"

	"github.com/draingate/draingate/policy"
)

var (
	BudgetNeverAllows   = policy.NewRule("budget-never-allows")
	BudgetsOverlap      = policy.NewRule("budgets-overlap")
	BudgetUnresolved    = policy.NewRule("budget-unresolved")
	BudgetSelfClearing  = policy.NewRule("budget-self-clearing")
	OperatorUnknown     = policy.NewRule("operator-unknown")
	PodNeverReturns     = policy.NewRule("pod-never-returns")
	PodNotReady         = policy.NewRule("pod-not-ready")
	PodStuckTerminating = policy.NewRule("pod-stuck-terminating")
	ReplacementRefused  = policy.NewRule("replacement-refused")
)

// explain says why a pod cannot leave its node.
func (w *World) explain(p *Pod) *Cause {
	if p.health == stuck {
		return w.Why(p)
	}
	if cause := w.webhookRefusal(evictPod, p); cause != nil {
		return cause
	}
	budgets := p.Budgets()
	if len(budgets) > 1 {
		return overlap(p, budgets)
	}
	if len(budgets) == 1 {
		if cause := w.declaredSelfClearing(budgets[0]); cause != nil {
			return cause
		}
	}
	for _, controller := range w.controllers {
		if cause := controller.Explain(p); cause != nil {
			return cause
		}
	}
	// Only an operator guards a pod, and it explains that, so one budget is left.
	b := budgets[0]
	cause := w.final[b]
	if cause == nil {
		if cause = w.closed(b); cause.Clear == nil {
			w.final[b] = cause
		}
	}
	if operator := cmp.Or(p.owner.custom, b.Controller()); operator.Kind != "" && !p.Modelled && cause.Clear == nil {
		return &Cause{
			Rule: OperatorUnknown, Severity: policy.Unknown, Object: b.Ref(), Fingerprint: cause.Fingerprint,
			Text:   policy.Say("%s; the operator behind %s may clear that, but draingate does not know it", cause.Text, policy.Name(operator.Kind+"/"+operator.Name)),
			Remedy: "If the operator opens this budget when a node is cordoned, declare it self-clearing in the policy file. If not: " + cause.Remedy,
		}
	}
	return cause
}

func overlap(p *Pod, budgets []*Budget) *Cause {
	var refs []string
	for _, b := range budgets {
		refs = append(refs, b.Ref())
	}
	return &Cause{
		Rule: BudgetsOverlap, Severity: policy.Blocked, Object: refs[0], Fingerprint: policy.Digest(refs),
		Text:   policy.Say("the budgets %s select the same pods of %s, and Kubernetes evicts no pod that has more than one", policy.Names(refs), policy.Name(p.Workload())),
		Remedy: "Narrow their selectors, so that each pod has exactly one budget.",
	}
}

func (w *World) declaredSelfClearing(b *Budget) *Cause {
	for _, declared := range w.Exceptions.SelfClearing {
		if declared.Covers(b.Ref(), w.Snapshot.At) {
			return &Cause{
				Rule: BudgetSelfClearing, Severity: policy.Note, Object: b.Ref(), Clear: func() { b.Off = true },
				Text:   policy.Say("%s is closed, and the policy file says that it opens by itself: %s", policy.Name(b.Ref()), policy.Quote(declared.Reason)),
				Remedy: "Nothing, as long as that holds.",
			}
		}
	}
	return nil
}

// closed says why a budget allows no eviction.
func (w *World) closed(b *Budget) *Cause {
	expected, desired := b.targets()
	name := policy.Name(b.Ref())
	cause := &Cause{Rule: BudgetNeverAllows, Severity: policy.Blocked, Object: b.Ref()}
	// size is how many pods it could count if all were well.
	size := len(slices.DeleteFunc(slices.Clone(b.Pods), (*Pod).spent))
	whole := max(size, b.scaleSum)
	ailing := b.Ailing()

	switch {
	case b.unobserved:
		cause.Rule, cause.Severity, cause.Clear = BudgetUnresolved, policy.Wait, func() { b.unobserved = false }
		cause.Text = policy.Say("%s has changed, and allows nothing until the disruption controller has seen that", name)
		cause.Remedy = "This takes seconds. If it lasts, look at kube-controller-manager."
	case b.syncFails():
		cause.Rule = BudgetUnresolved
		cause.Text = policy.Say("%s is relative to a size, and selects pods whose owner has none (a Job, a DaemonSet, or one that is gone), so it allows nothing", name)
		cause.Remedy = "Narrow its selector to the workload that it is meant for, or state `minAvailable` as a whole number."
	case expected == 0 && !b.scaled() && b.Spec.MinAvailable == nil:
		cause.Text = policy.Say("%s sets neither `minAvailable` nor `maxUnavailable`, so it allows nothing", name)
		cause.Remedy = "State how many pods must stay, below the number that run."
	case expected == 0:
		cause.Rule = BudgetUnresolved
		cause.Text = policy.Say("%s is relative to a size, and its pods have no controller to give one, so it allows nothing", name)
		cause.Remedy = "Run the pods under a Deployment or StatefulSet."
	case desired >= whole:
		cause.Text = policy.Say("%s (%s) needs %d of %s to stay, so it never allows an eviction", name, b.terms(), desired, policy.Count(whole, "pod"))
		cause.Remedy = policy.Say("Run more replicas than %s requires, so that one can move.", name)
		if b.scaled() {
			cause.Remedy = policy.Say("Give %s room for one pod to move: run more replicas, and state `minAvailable` as a number below that.", name)
		}
	case len(ailing) > 0:
		cause = w.whyAny(ailing)
		cause = cause.After(policy.Say("%s may lose %d of %s", name, whole-desired, policy.Count(whole, "pod")))
		if cause.Rule == OperatorDown { // one operator is one cause, whichever budgets it keeps closed
			return cause
		}
		cause.Object = cmp.Or(cause.Object, b.Ref())
	default:
		cause.Rule = PodNotReady
		cause.Text = policy.Say("%s needs %d of %s to stay, and only %d exist", name, desired, policy.Count(whole, "pod"), size)
		cause.Remedy = "Find out from the workload's events why its other pods are not created, or are not selected."
	}
	cause.Fingerprint = policy.Digest(b.terms(), b.selector, whole, cause.Fingerprint)
	return cause
}

func (b *Budget) terms() policy.Text {
	switch {
	case b.Spec.MaxUnavailable != nil:
		return policy.Say("`maxUnavailable` %s", policy.Quote(b.Spec.MaxUnavailable.String()))
	case b.Spec.MinAvailable != nil:
		return policy.Say("`minAvailable` %s", policy.Quote(b.Spec.MinAvailable.String()))
	}
	return ""
}

// whyAny picks the most telling cause among unhealthy pods: one that clears, else one that the roll brought about.
func (w *World) whyAny(pods []*Pod) *Cause {
	if i := slices.IndexFunc(pods, func(p *Pod) bool { return p.state == bound && p.health == starting }); i >= 0 {
		return w.Why(pods[i])
	}
	return w.Why(pods[max(0, slices.IndexFunc(pods, (*Pod).Replaced))])
}

// Why says why a pod is not healthy.
func (w *World) Why(p *Pod) *Cause {
	cause := &Cause{Rule: PodNotReady, Severity: policy.Blocked}
	switch {
	case p.state == gone:
		cause.Rule, cause.Text = PodNeverReturns, policy.Say("%s never comes back once evicted, because nothing replaces it", policy.Name(p.Ref()))
		cause.Remedy = "Run these pods under a Deployment or StatefulSet, which replaces them."
	case p.uncreated():
		if before := p.owner.predecessor(p); before != nil {
			return w.Why(before).After(policy.Say("%s is not recreated before %s is Ready", p.name(), before.name()))
		}
		if refusal := w.refusal(p); refusal != nil {
			return refusal
		}
		cause.Text = policy.Say("%s is about to be created", p.replacement()) // only an operator, in mid-step, sees this
	case p.state == pending:
		return w.Unplaced(p)
	case !p.On.ready:
		return w.unready(p.On).After(policy.Say("%s is down with its node", p.name()))
	case p.health == stuck:
		return w.stuckTerminating(p)
	case p.health == starting:
		cause.Severity, cause.Clear = policy.Wait, func() { p.change(func() { p.health, p.nextHealth = fine, fine }) }
		cause.Text, cause.Remedy = policy.Say("%s is still starting", p.name()), "Wait for it to become Ready."
	default:
		cause.Text = policy.Say("%s is not Ready", p.name())
		if p.Replaced() {
			cause.Text = policy.Say("%s will not become Ready, going by the pods that run the same template now", p.replacement())
		}
		if reason := failure(p.Pod); reason != "" {
			cause.Text += policy.Say(" (%s)", policy.Quote(reason))
		}
		cause.Remedy = policy.Say("Repair %s, so that its pods are Ready.", policy.Name(p.Workload()))
	}
	return cause
}

func (w *World) stuckTerminating(p *Pod) *Cause {
	cause := &Cause{
		Rule: PodStuckTerminating, Severity: policy.Blocked, Object: p.Workload(),
		Text:   policy.Say("%s is stuck terminating", policy.Name(p.Ref())),
		Remedy: "Find out from the node's kubelet why the pod does not stop.",
	}
	if finalizer := foreignFinalizer(p.Pod); finalizer != "" {
		cause.Text += policy.Say(", held by the finalizer %s", policy.Name(finalizer))
		cause.Remedy = "Get the controller that owns the finalizer to finish its work."
	}
	if !w.overdue(p.Pod) {
		cause.Severity, cause.Clear = policy.Wait, func() { w.Delete(p) }
	}
	return cause
}

// replacement is how a sentence refers to the pod that is to take this one's place.
func (p *Pod) replacement() policy.Text {
	switch {
	case !p.Replaced():
		return policy.Name(p.Ref())
	case p.owner.keepsIdentity:
		return policy.Say("the replacement of %s", policy.Name(p.Ref()))
	}
	return policy.Say("a replacement pod of %s", policy.Name(p.Workload()))
}
