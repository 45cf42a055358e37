package sim

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/draingate/draingate/policy"
)

// FitsNowhere is a pod that no node can take.
var FitsNowhere = policy.NewRule("fits-nowhere")

var misfitRemedies = map[misfit]policy.Text{
	unavailable: "Add a node that it can run on.",
	unselected:  "Let it run on another node, by labelling one or widening its node selector, and spread its pods over them.",
	unreachable: "Keep at most one of these pods' volumes on each node, by moving or rebuilding the others elsewhere.",
	tainted:     "Give it another node to run on: add one, uncordon one, or tolerate the taint.",
	portTaken:   "Add a node with that port free, or stop using a host port.",
	lacking:     "Free that much on another node, add a node, or lower the pod's requests.",
	repelled:    "Add a node, or make the anti-affinity preferred rather than required.",
	alone:       "Run the pods that it must be beside on a second node, or make the affinity preferred.",
	skewed:      "Set `nodeTaintsPolicy: Honor` on the spread constraint, so that a cordoned node does not count, or add a node.",
}

// Unplaced says which nodes refuse a pod, and why.
func (w *World) Unplaced(p *Pod) *Cause {
	cause := &Cause{Rule: FitsNowhere, Severity: policy.Blocked, Remedy: misfitRemedies[unavailable]}
	if name := p.fixedNode(); name != "" {
		cause.Text = policy.Say("%s is tied by `nodeName` to %s, which cannot take it", p.replacement(), policy.Name(name))
		cause.Remedy = "Take `nodeName` out of the template."
		return cause
	}
	if p.barred {
		cause.Text = policy.Say("%s is Pending, and the scheduler does not place it", p.replacement())
		cause.Remedy = "Find out from the pod's events why, and mend that."
		return cause
	}

	type group struct {
		misfit misfit
		phrase phrase
		nodes  []string
	}
	var groups []*group
	byPhrase, probe := map[phrase]*group{}, w.probe(p)
	for _, n := range w.Nodes {
		m := probe.test(n)
		if m == fits || slices.Contains(w.Draining, n) {
			continue
		}
		said := w.phraseFor(m, p, n)
		g := memo(byPhrase, said, func() *group {
			groups = append(groups, &group{misfit: m, phrase: said})
			return groups[len(groups)-1]
		})
		g.nodes = append(g.nodes, n.Name)
	}
	// The nodes that passed the most filters say the most.
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.misfit, a.misfit) })

	reasons := []policy.Text{}
	for _, g := range groups[:min(len(groups), 3)] {
		verb := g.phrase.many
		if len(g.nodes) == 1 {
			verb = g.phrase.one
		}
		reasons = append(reasons, policy.Say("%s %s %s", policy.Names(g.nodes), verb, g.phrase.rest))
	}
	if len(groups) == 0 {
		reasons = append(reasons, "there is no other node")
	} else {
		cause.Remedy, cause.Inputs = misfitRemedies[groups[0].misfit], policy.Digest(groups[0].misfit, p.shape.requests, len(w.Nodes))
	}
	cause.Text = policy.Say("%s fits nowhere (%s)", p.replacement(), policy.Join(reasons, "; "))
	if len(groups) > 0 && groups[0].misfit.curable() && groups[0].misfit != skewed && w.autoscalerRuns() {
		cause.Severity, cause.Text = policy.Risky, cause.Text+", unless the autoscaler adds a node in time"
	}
	return cause
}

func (w *World) autoscalerRuns() bool {
	return slices.ContainsFunc(w.Pods, func(p *Pod) bool {
		return p.Healthy() && (strings.Contains(p.Name, "cluster-autoscaler") || p.Labels["app.kubernetes.io/name"] == "karpenter")
	})
}

// phrase is what one node, or many, do wrong.
type phrase struct {
	one, many string
	rest      policy.Text
}

func (w *World) phraseFor(m misfit, p *Pod, n *Node) phrase {
	switch m {
	case unselected:
		return phrase{"does", "do", "not match its node selector or affinity"}
	case unreachable:
		return phrase{"cannot", "cannot", "reach its volume"}
	case tainted:
		if taint := untolerated(p.shape.spec.Tolerations, n); taint != &cordonTaint {
			return phrase{"has", "have", "the taint " + policy.Name(taint.Key)}
		}
		return phrase{"is", "are", "cordoned"}
	case portTaken:
		return phrase{"has", "have", policy.Say("host port %d in use", takenPort(p.shape, n))}
	case lacking:
		return phrase{"lacks", "lack", w.describe(shortage(p.shape, n))}
	case repelled:
		return phrase{"is", "are", "ruled out by pod anti-affinity"}
	case alone:
		return phrase{"runs", "run", "no pod that it must be beside"}
	case skewed:
		return phrase{"would", "would", "break its topology spread"}
	}
	if n.Deleted {
		return phrase{"has", "have", "been deleted"}
	}
	return phrase{"is", "are", "not Ready"}
}

func (w *World) describe(a amount) policy.Text {
	const mebibyte = 1 << 20
	switch name := w.scheduler.resources[a.resource]; name {
	case corev1.ResourceCPU:
		return policy.Say("%s CPU", resource.NewMilliQuantity(a.value, resource.DecimalSI))
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return policy.Say("%s of %s", resource.NewQuantity((a.value+mebibyte-1)/mebibyte*mebibyte, resource.BinarySI), name)
	case corev1.ResourcePods:
		return "room for one more pod"
	default:
		return policy.Say("%d of %s", a.value, policy.Name(string(name)))
	}
}
