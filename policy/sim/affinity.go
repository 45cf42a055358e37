package sim

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/draingate/draingate/policy/cluster"
)

// podSelector is the pods that an affinity term or a spread constraint is about.
type podSelector struct {
	labels.Selector
	namespaces []string
	// byLabels selects further namespaces. It is nil when there are none.
	byLabels labels.Selector
	// key is equal for equal selectors.
	key string
}

func (w *World) selectorOf(p *Pod, t corev1.PodAffinityTerm) podSelector {
	s := podSelector{Selector: cluster.Selector(t.LabelSelector), namespaces: t.Namespaces}
	s.narrow(p, t.MatchLabelKeys, selection.In)
	s.narrow(p, t.MismatchLabelKeys, selection.NotIn)
	if t.NamespaceSelector == nil && len(s.namespaces) == 0 {
		s.namespaces = []string{p.Namespace}
	}
	s.key = strings.Join(s.namespaces, ",") + " " + s.String()
	if t.LabelSelector == nil {
		s.key = "nothing"
	}
	if t.NamespaceSelector != nil {
		s.byLabels, s.key = cluster.Selector(t.NamespaceSelector), s.key+" in "+metav1.FormatLabelSelector(t.NamespaceSelector)
		if !s.byLabels.Empty() {
			w.needFor(p.Workload(), "an affinity that selects namespaces by label", cluster.Namespaces.Kind)
		}
	}
	return s
}

// narrow applies matchLabelKeys or mismatchLabelKeys.
func (s *podSelector) narrow(p *Pod, keys []string, op selection.Operator) {
	for _, key := range keys {
		if value, ok := p.Labels[key]; ok {
			if r, err := labels.NewRequirement(key, op, []string{value}); err == nil {
				s.Selector = s.Add(*r)
			}
		}
	}
}

func (w *World) selects(s podSelector, p *Pod) bool {
	return matches(s, p.Pod.Labels) &&
		(slices.Contains(s.namespaces, p.Namespace) || s.byLabels != nil && matches(s.byLabels, w.scheduler.namespaceLabels(p.Namespace)))
}

// selected returns the pods that every one of the selectors selects, but for those that will never run again.
func (w *World) selected(selectors ...podSelector) []*Pod {
	first, namespace := selectors[0], everywhere
	if first.byLabels == nil && len(first.namespaces) == 1 {
		namespace = first.namespaces[0]
	}
	return slices.DeleteFunc(w.index.find(namespace, first), func(p *Pod) bool {
		return p.ended() || (namespace == everywhere || len(selectors) > 1) &&
			slices.ContainsFunc(selectors, func(s podSelector) bool { return !w.selects(s, p) })
	})
}

type counterKey struct {
	topology *topology
	among    *spreadNodes
	pods     string
}

// counterOf returns the one counter of the pods that every one of the selectors selects.
func (w *World) counterOf(t *topology, among *spreadNodes, selectors ...podSelector) *counter {
	key := counterKey{topology: t, among: among}
	for _, s := range selectors {
		key.pods += s.key + "\n"
	}
	return memo(w.scheduler.counters, key, func() *counter { return newCounter(t, w.selected(selectors...), among) })
}

// antiAffinity is a required term, which binds both the pods that hold it and those that it selects.
type antiAffinity struct{ selected, holders *counter }

func (w *World) addAntiAffinity(p *Pod, s *shape, t corev1.PodAffinityTerm) {
	selector, topology := w.selectorOf(p, t), w.topology(t.TopologyKey)
	if topology.perNode && isBroad(selector) {
		s.broadAntiAffinity = append(s.broadAntiAffinity, memo(w.scheduler.broadTerms, selector.key, func() *podSelector { return &selector }))
		return
	}
	selected := w.counterOf(topology, nil, selector)
	s.requiredAntiAffinity = append(s.requiredAntiAffinity, memo(w.scheduler.antiAffinities, selected, func() antiAffinity {
		holders := newCounter(topology, nil, nil)
		for _, other := range selected.pods {
			other.repelledBy = append(other.repelledBy, holders)
		}
		return antiAffinity{selected, holders}
	}))
}

// preference is a count that adds so much to a node's score for each pod.
type preference struct {
	*counter
	weight float64
}

func (w *World) addAffinity(p *Pod, s *shape, affinity *corev1.Affinity) {
	prefer := func(terms []corev1.WeightedPodAffinityTerm, sign int32) {
		for _, t := range terms {
			counter := w.counterOf(w.topology(t.PodAffinityTerm.TopologyKey), nil, w.selectorOf(p, t.PodAffinityTerm))
			s.preferredAffinity = append(s.preferredAffinity, preference{counter, float64(sign * t.Weight)})
		}
	}
	if a := affinity.PodAffinity; a != nil {
		var selectors []podSelector // the scheduler counts only the pods that every required term selects
		for _, t := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			selectors = append(selectors, w.selectorOf(p, t))
		}
		for _, t := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			s.requiredAffinity = append(s.requiredAffinity, w.counterOf(w.topology(t.TopologyKey), nil, selectors...))
		}
		prefer(a.PreferredDuringSchedulingIgnoredDuringExecution, +1)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		prefer(a.PreferredDuringSchedulingIgnoredDuringExecution, -1)
	}
}

// isBroad reports whether a selector names no label's value, as "every tenant but mine" does. Hundreds
// of those may each select nearly every pod, so they are checked against a node's pods instead of counted.
func isBroad(s podSelector) bool {
	requirements, selectable := s.Requirements()
	return selectable && !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Operator() == selection.Equals || r.Operator() == selection.In
	})
}

// tenant is the pods that broad anti-affinity terms cannot tell apart.
type tenant struct {
	example   *Pod
	terms     []*podSelector
	conflicts map[*tenant]bool
	// taken are nodes known to run a tenant that conflicts.
	taken refusals
}

func (w *World) assignTenants() {
	var keys []string
	byNamespace := false
	for _, t := range w.scheduler.broadTerms {
		requirements, _ := t.Requirements()
		for _, r := range requirements {
			keys = append(keys, r.Key())
		}
		byNamespace = byNamespace || t.byLabels == nil || !t.byLabels.Empty()
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)

	tenants, terms := map[[2]string]*tenant{}, map[*shape]string{}
	tenantOf := func(p *Pod, s *shape) *tenant {
		var seen strings.Builder
		if byNamespace {
			seen.WriteString(p.Namespace)
		}
		for _, key := range keys {
			if value, ok := p.Labels[key]; ok {
				seen.WriteString(" " + key + "=" + value)
			}
		}
		held := memo(terms, s, func() (held string) {
			for _, t := range s.broadAntiAffinity {
				held += fmt.Sprintln(t.key)
			}
			return held
		})
		return memo(tenants, [2]string{seen.String(), held}, func() *tenant {
			return &tenant{example: p, terms: s.broadAntiAffinity, conflicts: map[*tenant]bool{}}
		})
	}
	for _, p := range w.Pods {
		p.tenant = tenantOf(p, p.shape)
		if p.nextTenant = p.tenant; p.next != p.shape {
			p.nextTenant = tenantOf(p, p.next)
		}
	}
}

// hostsRival reports whether the node runs a pod that the tenant's may not be beside.
func (w *World) hostsRival(n *Node, t *tenant) bool {
	repels := func(holder, other *tenant) bool {
		return slices.ContainsFunc(holder.terms, func(s *podSelector) bool { return w.selects(*s, other.example) })
	}
	var cleared *tenant
	for _, p := range n.Pods {
		if p.tenant == cleared || !p.Running() {
			continue
		}
		if memo(t.conflicts, p.tenant, func() bool { return repels(t, p.tenant) || repels(p.tenant, t) }) {
			return true
		}
		cleared = p.tenant
	}
	return false
}
