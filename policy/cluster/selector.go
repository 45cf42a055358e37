package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selector treats an absent or unparsable selector as matching nothing, as eviction does.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	if selector != nil && len(selector.MatchExpressions) == 0 {
		return labels.SelectorFromValidatedSet(selector.MatchLabels) // skips validation that the API server has done
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// Selects reports whether the budget is over the pod.
func (b *Budget) Selects(pod *Pod) bool {
	return b.Namespace == pod.Namespace && Selector(b.Spec.Selector).Matches(labels.Set(pod.Labels))
}
