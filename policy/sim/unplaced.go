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

	var obstacles []obstacle
	nodes, probe := map[obstacle][]string{}, w.probe(p)
	for _, n := range w.Nodes {
		if m := probe.test(n); m != fits && !slices.Contains(w.Draining, n) {
			o := obstacleOn(n, m, p.shape)
			if nodes[o] = append(nodes[o], n.Name); len(nodes[o]) == 1 {
				obstacles = append(obstacles, o)
			}
		}
	}
	if len(obstacles) == 0 {
		cause.Text = policy.Say("%s fits nowhere (there is no other node)", p.replacement())
		return cause
	}
	// The nodes that passed the most filters say the most.
	slices.SortStableFunc(obstacles, func(a, b obstacle) int { return cmp.Compare(b.misfit, a.misfit) })
	var reasons []policy.Text
	for _, o := range obstacles[:min(len(obstacles), 3)] {
		reasons = append(reasons, w.word(o, nodes[o]))
	}
	nearest := obstacles[0].misfit
	cause.Remedy, cause.Fingerprint = misfitRemedies[nearest], policy.Digest(nearest, p.shape.requests, len(w.Nodes))
	cause.Text = policy.Say("%s fits nowhere (%s)", p.replacement(), policy.Join(reasons, "; "))
	if nearest.curable() && nearest != skewed && Any(w.autoscalers()) {
		cause.Severity, cause.Text = policy.Risky, cause.Text+", unless the autoscaler adds a node in time"
	}
	return cause
}

func (w *World) findAutoscalers() (found []*Pod) {
	for _, p := range w.Pods {
		if strings.Contains(p.Name, "cluster-autoscaler") || p.Labels["app.kubernetes.io/name"] == "karpenter" {
			found = append(found, p)
		}
	}
	return found
}

// obstacle is a misfit with its detail. Nodes that share one are named together.
type obstacle struct {
	misfit
	// detail is a taint's key, or how a node is unavailable.
	detail string
	// short is what a node lacks, or the port that is taken.
	short amount
}

func obstacleOn(n *Node, m misfit, s *shape) obstacle {
	o := obstacle{misfit: m}
	switch m {
	case unavailable:
		if n.Deleted {
			o.detail = "deleted"
		}
	case tainted:
		o.detail = untolerated(s.spec.Tolerations, n).Key
	case portTaken:
		o.short.value = int64(takenPort(s, n))
	case lacking:
		o.short = shortage(s, n)
	}
	return o
}

// word says what the nodes do wrong.
func (w *World) word(o obstacle, nodes []string) policy.Text {
	say := func(one, many string, rest policy.Text) policy.Text {
		if len(nodes) > 1 {
			one = many
		}
		return policy.Say("%s %s %s", policy.Names(nodes), one, rest)
	}
	switch o.misfit {
	case unselected:
		return say("does", "do", "not match its node selector or affinity")
	case unreachable:
		return say("cannot", "cannot", "reach its volume")
	case tainted:
		if o.detail == cordonTaint.Key {
			return say("is", "are", "cordoned")
		}
		return say("has", "have", "the taint "+policy.Name(o.detail))
	case portTaken:
		return say("has", "have", policy.Say("host port %d in use", o.short.value))
	case lacking:
		return say("lacks", "lack", w.describe(o.short))
	case repelled:
		return say("is", "are", "ruled out by pod anti-affinity")
	case alone:
		return say("runs", "run", "no pod that it must be beside")
	case skewed:
		return say("would", "would", "break its topology spread")
	}
	return say("is", "are", policy.Text(cmp.Or(o.detail, "not Ready")))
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
