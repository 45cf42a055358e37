package sim

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// WebhookDown is a fail-closed admission webhook with no backend.
var WebhookDown = policy.NewRule("webhook-down")

// request is an API call that a roll depends on.
type request struct {
	operation             admissionv1.OperationType
	resource, subresource string
	scope                 admissionv1.ScopeType
}

var (
	createPod  = request{admissionv1.Create, "pods", "", admissionv1.NamespacedScope}
	evictPod   = request{admissionv1.Create, "pods", "eviction", admissionv1.NamespacedScope}
	updateNode = request{admissionv1.Update, "nodes", "", admissionv1.ClusterScope}
)

// webhook refuses the requests that it sees whenever none of its backends is Ready.
type webhook struct {
	name, service       string
	sees                []request
	namespaces, objects labels.Selector
	backends            []*Pod
}

func (w *World) addWebhooks() {
	sets := Sorted(slices.Concat(cluster.ValidatingWebhooks.In(w.Snapshot), cluster.MutatingWebhooks.In(w.Snapshot)))
	for _, set := range sets {
		for _, hook := range set.Webhooks {
			sees := slices.DeleteFunc([]request{createPod, evictPod, updateNode}, func(r request) bool { return !slices.ContainsFunc(hook.Rules, r.matches) })
			if len(sees) == 0 || hook.FailurePolicy == admissionv1.Ignore {
				continue
			}
			if slices.Contains(sees, evictPod) {
				w.Skip(policy.Say("what the webhook %s answers to an eviction", policy.Name(hook.Name)))
			}
			backends, located := w.Backends(hook)
			if !located || len(hook.MatchConditions) > 0 {
				w.Skip(policy.Say("whether the webhook %s stays up for the requests that it sees", policy.Name(hook.Name)))
				continue
			}
			service := hook.ClientConfig.Service
			w.webhooks = append(w.webhooks, &webhook{
				hook.Name, service.Namespace + "/" + service.Name, sees,
				selectorOrAll(hook.NamespaceSelector), selectorOrAll(hook.ObjectSelector), backends,
			})
		}
	}
}

// Backends returns the pods behind a webhook, unless it points outside the cluster.
func (w *World) Backends(hook cluster.Webhook) (pods []*Pod, located bool) {
	target := hook.ClientConfig.Service
	if target == nil || !w.Need(policy.Say("the webhook %s has a Service", policy.Name(hook.Name)), cluster.Services.Kind) {
		return nil, false
	}
	for _, service := range cluster.Services.In(w.Snapshot) {
		if service.Namespace == target.Namespace && service.Name == target.Name {
			return w.index.find(service.Namespace, labels.SelectorFromValidatedSet(service.Spec.Selector)), len(service.Spec.Selector) > 0
		}
	}
	return nil, true
}

func (r request) matches(rule admissionv1.RuleWithOperations) bool {
	return (rule.Scope == nil || *rule.Scope == r.scope || *rule.Scope == admissionv1.AllScopes) &&
		slices.ContainsFunc(rule.Operations, func(o admissionv1.OperationType) bool { return o == r.operation || o == admissionv1.OperationAll }) &&
		slices.ContainsFunc(rule.APIGroups, func(group string) bool { return group == "" || group == "*" }) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			resource, subresource, _ := strings.Cut(pattern, "/")
			return (resource == r.resource || resource == "*") && (subresource == r.subresource || subresource == "*")
		})
}

// covers reports whether the webhook sees a request about a pod. An Eviction has no labels of its own.
func (w *World) covers(h *webhook, r request, p *Pod) bool {
	object := p.Labels
	if r == evictPod {
		object = nil
	}
	return slices.Contains(h.sees, r) && matches(h.objects, object) && matches(h.namespaces, w.scheduler.namespaceLabels(p.Namespace))
}

func (w *World) webhookRefusal(r request, p *Pod) *Cause {
	for _, h := range w.webhooks {
		if !Any(h.backends) && w.covers(h, r, p) {
			if r == evictPod {
				return w.outage(h, policy.Say("the eviction of %s", p.name()))
			}
			return w.outage(h, p.replacement())
		}
	}
	return nil
}

// outage is the cause for something that a webhook with no backend refuses.
func (w *World) outage(h *webhook, refused policy.Text) *Cause {
	cause := &Cause{
		Rule: WebhookDown, Severity: policy.Blocked, Object: h.service, Fingerprint: policy.Digest(len(h.backends)),
		Text: policy.Say("the webhook %s fails closed and refuses %s, because no pod of %s is Ready", policy.Name(h.name), refused, policy.Name(h.service)),
		Remedy: policy.Say("Run %s with two Ready pods on different nodes and a budget, and keep its own namespace out of the webhook's `namespaceSelector`.",
			policy.Name(h.service)),
	}
	if i := slices.IndexFunc(h.backends, func(p *Pod) bool { return p.state == bound && p.health == starting }); i >= 0 {
		cause.Severity, cause.Clear = policy.Wait, w.Why(h.backends[i]).Clear
	}
	return cause
}

// exposedEvictions warns when a drain removes every backend of a webhook that its other evictions must pass.
// The drain does not retry the error that it gets until a backend is back.
func (w *World) exposedEvictions(n *Node, listed []*Pod) {
	for _, h := range w.webhooks {
		staying := func(p *Pod) bool { return p.Healthy() && (!p.listed || len(p.budgets) > 0 && len(h.backends) > 1) }
		exposed := func(p *Pod) bool { return !slices.Contains(h.backends, p) && w.covers(h, evictPod, p) }
		if Any(h.backends) && !slices.ContainsFunc(h.backends, staying) && slices.ContainsFunc(listed, exposed) {
			cause := w.outage(h, "")
			cause.Severity = policy.Risky
			cause.Text = policy.Say("the drain removes the only backend of the webhook %s, which fails closed, and an eviction that is refused meanwhile is not retried", policy.Name(h.name))
			w.Report(n, cause)
		}
	}
}

// strandedByWebhooks reports webhooks that keep a node from being cordoned or uncordoned, or their own pods from coming back.
func (w *World) strandedByWebhooks(n *Node) {
	for _, h := range w.webhooks {
		if Any(h.backends) {
			continue
		}
		if slices.Contains(h.sees, updateNode) && matches(h.objects, n.Labels) {
			w.Report(n, w.outage(h, "changes to the node"))
		}
		if slices.ContainsFunc(h.backends, func(p *Pod) bool { return p.uncreated() && w.covers(h, createPod, p) }) {
			w.Report(n, w.outage(h, "its own replacement"))
		}
	}
}
