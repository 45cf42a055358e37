package sim

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/draingate/draingate/policy/cluster"
)

// podIndex finds the pods that a selector matches without looking at every pod.
type podIndex struct {
	pods        []*Pod
	byNamespace map[string][]*Pod
	// byLabel has an entry, made on first use, for each namespace and key that a selector names.
	byLabel map[[2]string]map[string][]*Pod
}

// everywhere is the namespace that holds every pod.
const everywhere = metav1.NamespaceAll

func (x *podIndex) in(namespace string) []*Pod {
	if x.byNamespace == nil {
		x.byNamespace, x.byLabel = map[string][]*Pod{everywhere: x.pods}, map[[2]string]map[string][]*Pod{}
		for _, p := range x.pods {
			if p.Namespace != everywhere {
				x.byNamespace[p.Namespace] = append(x.byNamespace[p.Namespace], p)
			}
		}
	}
	return x.byNamespace[namespace]
}

func (x *podIndex) labelled(namespace, key, value string) []*Pod {
	pods := x.in(namespace)
	return memo(x.byLabel, [2]string{namespace, key}, func() map[string][]*Pod {
		byValue := map[string][]*Pod{}
		for _, p := range pods {
			if value, ok := p.Pod.Labels[key]; ok {
				byValue[value] = append(byValue[value], p)
			}
		}
		return byValue
	})[value]
}

// candidates is the shortest list known to hold every pod that the selector matches. It must not be changed.
func (x *podIndex) candidates(namespace string, selector labels.Selector) []*Pod {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	candidates := x.in(namespace)
	for _, r := range requirements {
		if op := r.Operator(); op == selection.Equals || op == selection.In && len(r.ValuesUnsorted()) == 1 {
			if narrower := x.labelled(namespace, r.Key(), r.ValuesUnsorted()[0]); len(narrower) < len(candidates) {
				candidates = narrower
			}
		}
	}
	return candidates
}

func (x *podIndex) find(namespace string, selector labels.Selector) (found []*Pod) {
	for _, p := range x.candidates(namespace, selector) {
		if matches(selector, p.Pod.Labels) {
			found = append(found, p)
		}
	}
	return found
}

// Labelled returns the pods, in any namespace, that the snapshot shows with a label.
// It leaves out the finished pods that node restarts leave behind.
func (w *World) Labelled(key, value string) []*Pod {
	return slices.DeleteFunc(w.lookUp(w.index.labelled(everywhere, key, value)), (*Pod).spent)
}

// lookUp gives an operator those of the pods that are in play, and notes that it depends on them.
func (w *World) lookUp(pods []*Pod) (inPlay []*Pod) {
	for _, p := range pods {
		if p.playout == w.playout {
			p.lookedUp, inPlay = p.health != finished, append(inPlay, p)
		}
	}
	return inPlay
}

// selectorOrAll treats an absent selector as matching everything.
func selectorOrAll(selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	return cluster.Selector(selector)
}

func matches(selector labels.Selector, set map[string]string) bool {
	return selector.Matches(labels.Set(set))
}
