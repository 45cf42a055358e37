package sim

import (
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

// namespace is the one that holds all its pods, which may be everywhere.
func (s podSelector) namespace() string {
	if s.byLabels == nil && len(s.namespaces) == 1 {
		return s.namespaces[0]
	}
	return everywhere
}

func (w *World) selects(s podSelector, p *Pod) bool {
	return matches(s, p.Pod.Labels) &&
		(slices.Contains(s.namespaces, p.Namespace) || s.byLabels != nil && matches(s.byLabels, w.scheduler.namespaceLabels(p.Namespace)))
}

// selected returns the pods that every one of the selectors selects, but for those that will never run again.
func (w *World) selected(selectors ...podSelector) []*Pod {
	first, namespace := selectors[0], selectors[0].namespace()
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
	if topology.perNode && w.isBroad(selector) {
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
