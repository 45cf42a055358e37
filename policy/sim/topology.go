package sim

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// topology divides the nodes into domains by the value of one label.
type topology struct {
	// domain has each node's domain, or noDomain when it lacks the label.
	domain []int32
	nodes  map[string][]*Node
}

const noDomain = -1

func (w *World) topology(key string) *topology {
	return memo(w.scheduler.topologies, key, func() *topology {
		t := &topology{domain: make([]int32, len(w.Nodes)), nodes: map[string][]*Node{}}
		for i, n := range w.Nodes {
			t.domain[i] = noDomain
			if value, ok := n.Labels[key]; ok {
				t.nodes[value] = append(t.nodes[value], n)
				t.domain[i] = int32(t.nodes[value][0].index)
			}
		}
		return t
	})
}

// term is some pods, seen through a topology.
type term struct {
	*topology
	pods []*Pod
	// weight is for preferred terms.
	weight float64
	// holders are the pods that may carry the term as required anti-affinity.
	holders []*Pod
}

// selected returns the pods that an affinity term of p selects, and a key that is equal for equal terms.
func (w *World) selected(p *Pod, t corev1.PodAffinityTerm) (key string, find func() []*Pod) {
	selector := narrowed(narrowed(cluster.Selector(t.LabelSelector), p, t.MatchLabelKeys, selection.In), p, t.MismatchLabelKeys, selection.NotIn)
	namespaces := t.Namespaces
	if len(namespaces) == 0 && t.NamespaceSelector == nil {
		namespaces = []string{p.Namespace}
	}
	key = fmt.Sprint(t.TopologyKey, namespaces, t.LabelSelector == nil, selector, metav1.FormatLabelSelector(t.NamespaceSelector), t.NamespaceSelector == nil)
	return key, func() []*Pod {
		if t.NamespaceSelector == nil && len(namespaces) == 1 {
			return w.index.find(namespaces[0], selector)
		}
		among := cluster.Selector(t.NamespaceSelector)
		if t.NamespaceSelector != nil && !among.Empty() {
			w.Need(policy.Say("%s selects namespaces by label", policy.Name(p.Workload())), cluster.Namespaces.Kind)
		}
		return slices.DeleteFunc(w.index.find(everywhere, selector), func(other *Pod) bool {
			return !slices.Contains(namespaces, other.Namespace) && !matches(among, w.scheduler.namespaceLabels(other.Namespace))
		})
	}
}

// narrowed applies matchLabelKeys or mismatchLabelKeys.
func narrowed(selector labels.Selector, p *Pod, keys []string, op selection.Operator) labels.Selector {
	for _, key := range keys {
		if value, ok := p.Labels[key]; ok {
			if r, err := labels.NewRequirement(key, op, []string{value}); err == nil {
				selector = selector.Add(*r)
			}
		}
	}
	return selector
}

// repellent is a required anti-affinity term, which the pods that it selects are told about.
func (w *World) repellent(p *Pod, t corev1.PodAffinityTerm) *term {
	key, find := w.selected(p, t)
	return memo(w.scheduler.repellents, key, func() *term {
		repellent := &term{topology: w.topology(t.TopologyKey), pods: find()}
		for _, other := range repellent.pods {
			other.repelledBy = append(other.repelledBy, repellent)
		}
		return repellent
	})
}

func (w *World) prepareAffinity(p *Pod, affinity *corev1.Affinity) {
	s := p.shape
	newTerm := func(t corev1.PodAffinityTerm, weight int32) *term {
		_, find := w.selected(p, t)
		return &term{topology: w.topology(t.TopologyKey), pods: find(), weight: float64(weight)}
	}
	if a := affinity.PodAffinity; a != nil {
		for _, t := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			s.follow = append(s.follow, newTerm(t, 0))
		}
		// The scheduler counts only the pods that every required term selects.
		for _, t := range s.follow {
			for _, other := range s.follow {
				if other != t {
					t.pods = slices.DeleteFunc(t.pods, func(p *Pod) bool { return !slices.Contains(other.pods, p) })
				}
			}
		}
		for _, t := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			s.lean = append(s.lean, newTerm(t.PodAffinityTerm, t.Weight))
		}
	}
	if a := affinity.PodAntiAffinity; a != nil {
		for _, t := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			s.lean = append(s.lean, newTerm(t.PodAffinityTerm, -t.Weight))
		}
	}
}

// spread is a topology spread constraint.
type spread struct {
	term
	maxSkew, minDomains int32
	// self is 1 when the pod counts towards its own constraint.
	self int32
	// A node counts when it has every key of the pod's constraints, is in these sets and,
	// under nodeTaintsPolicy: Honor, is tolerated.
	keys        []*topology
	within      []*nodeSet
	honorTaints bool
	tolerations []corev1.Toleration
	// kind is equal for constraints that count the same nodes.
	kind string
}

func (w *World) prepareSpread(p *Pod) {
	s := p.shape
	for _, c := range s.spec.Spread {
		selector := narrowed(cluster.Selector(c.LabelSelector), p, c.MatchLabelKeys, selection.In)
		sp := &spread{
			term: term{topology: w.topology(c.TopologyKey)}, maxSkew: c.MaxSkew, minDomains: 1, tolerations: s.spec.Tolerations,
			honorTaints: c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
		}
		if !selector.Empty() { // the scheduler counts no pod for an empty selector
			sp.pods = w.index.find(p.Namespace, selector)
		}
		if matches(selector, p.Labels) {
			sp.self = 1
		}
		if c.MinDomains != nil {
			sp.minDomains = *c.MinDomains
		}
		if c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor {
			sp.within = s.selected
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			s.softSpread = append(s.softSpread, sp)
		} else {
			s.spread = append(s.spread, sp)
		}
	}
	for _, sp := range s.spread {
		sp.kind = fmt.Sprintf("%p", sp.topology)
		for _, other := range s.spread {
			sp.keys = append(sp.keys, other.topology)
			sp.kind += fmt.Sprintf(" %p", other.topology)
		}
		for _, set := range sp.within {
			sp.kind += fmt.Sprintf(" %p", set)
		}
		if sp.honorTaints {
			sp.kind += fmt.Sprint(" tolerating ", tolerationsKey(sp.tolerations))
		}
	}
	if len(s.spec.Spread) == 0 && p.owner.source != nil { // the scheduler's built-in defaults
		s.softSpread = []*spread{
			{term: term{topology: w.topology(corev1.LabelHostname), pods: p.owner.pods}, maxSkew: 3},
			{term: term{topology: w.topology(corev1.LabelTopologyZone), pods: p.owner.pods}, maxSkew: 5},
		}
	}
}

func tolerationsKey(tolerations []corev1.Toleration) (key []string) {
	for _, t := range tolerations {
		key = append(key, t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	return key
}

func (sp *spread) counts(n *Node) bool {
	return !n.Deleted && inAll(sp.within, n) &&
		!slices.ContainsFunc(sp.keys, func(t *topology) bool { return t.domain[n.index] == noDomain }) &&
		(!sp.honorTaints || untolerated(sp.tolerations, n) == nil)
}

// floor is the number of pods in the emptiest domain. A cordoned node's domain still counts.
func (w *World) floor(sp *spread, pods *tally) int32 {
	cache := w.scheduler.domains
	if sp.honorTaints {
		cache = w.scheduler.openDomains
	}
	domains := memo(cache, sp.kind, func() (domains int) {
		seen := make([]bool, len(w.Nodes))
		for _, n := range w.Nodes {
			if sp.counts(n) && !seen[sp.domain[n.index]] {
				seen[sp.domain[n.index]] = true
				domains++
			}
		}
		return domains
	})
	if len(pods.touched) < domains || domains < int(sp.minDomains) {
		return 0
	}
	floor := int32(math.MaxInt32)
	for _, domain := range pods.touched {
		floor = min(floor, pods.counts[domain])
	}
	return floor
}

// tally is a count of running pods in each domain of a topology.
type tally struct {
	*topology
	counts  []int32
	touched []int32
}

func (t *tally) at(n *Node) int32 {
	if domain := t.domain[n.index]; domain != noDomain {
		return t.counts[domain]
	}
	return 0
}

// tally counts into a buffer that stays valid until the next probe.
func (w *World) tally(topo *topology, pods []*Pod, counted func(*Pod) bool) *tally {
	s := &w.scheduler
	if s.talliesInUse == len(s.tallies) {
		s.tallies = append(s.tallies, &tally{counts: make([]int32, len(w.Nodes))})
	}
	t := s.tallies[s.talliesInUse]
	s.talliesInUse++
	for _, domain := range t.touched {
		t.counts[domain] = 0
	}
	t.topology, t.touched = topo, t.touched[:0]
	for _, p := range pods {
		if !p.Running() || topo.domain[p.On.index] == noDomain || counted != nil && !counted(p) {
			continue
		}
		domain := topo.domain[p.On.index]
		if t.counts[domain]++; t.counts[domain] == 1 {
			t.touched = append(t.touched, domain)
		}
	}
	return t
}
