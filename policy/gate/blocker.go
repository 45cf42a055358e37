package gate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// Blocker is one thing that held a drain, and how its causes were set at the time. It is stored.
type Blocker struct {
	// Finding is zero when only the pods are known.
	Finding policy.Finding `json:"finding,omitzero"`
	Pods    []string       `json:"pods,omitempty"`
	Causes  []Cause        `json:"causes,omitempty"`
}

// Cause is an object that a person could change to remove a blocker.
type Cause struct {
	Kind   string `json:"kind"`
	Object string `json:"object"`
	// Settings is a digest of what the object asks for. Its status plays no part.
	Settings string `json:"settings"`
}

// Blockers records what held the drain, from the cluster as the failure left it:
// one for each finding or, with none, for each pod that stayed.
func (f FailedDrain) Blockers(s *cluster.Snapshot) []Blocker {
	var blockers []Blocker
	for _, finding := range f.Findings {
		blockers = append(blockers, Blocker{Finding: finding, Pods: finding.Pods})
	}
	if len(blockers) == 0 {
		for _, stayer := range f.Stayed {
			blockers = append(blockers, Blocker{Pods: []string{stayer.Pod}})
		}
	}
	pods := cluster.Pods.ByRef(s)
	for i := range blockers {
		b := &blockers[i]
		for kind := range s.Lists {
			if kind != cluster.Pods.Kind && kind != cluster.Nodes.Kind {
				b.blame(s, kind, b.Finding.Object)
			}
		}
		for _, stayer := range f.Stayed {
			if slices.Contains(b.Pods, stayer.Pod) {
				for _, budget := range stayer.Budgets {
					b.blame(s, cluster.Budgets.Kind, budget)
				}
			}
		}
		for _, ref := range b.Pods {
			if pod, found := pods[ref]; found {
				b.blamePod(s, pod)
			}
		}
		slices.SortFunc(b.Causes, func(x, y Cause) int { return slices.Compare([]string{x.Object, x.Kind}, []string{y.Object, y.Kind}) })
		b.Causes = slices.Compact(b.Causes)
	}
	return blockers
}

// blamePod adds the budgets over a pod, and the workload that it comes from.
func (b *Blocker) blamePod(s *cluster.Snapshot, pod *cluster.Pod) {
	for _, budget := range cluster.Budgets.In(s) {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			b.blame(s, cluster.Budgets.Kind, budget.Ref())
		}
	}
	topKind, top := cluster.Pods.Kind, pod.Metadata()
	for range 4 { // owner references may form a cycle
		for kind := range s.Lists {
			if !top.Controller().Is(kind) {
				continue
			}
			if owner := find(s, kind, top.Sibling(top.Controller().Name)); owner != nil {
				topKind, top = kind, owner.Metadata()
				break
			}
		}
	}
	// A pod that something unseen replaces is gone without anything having changed.
	if topKind != cluster.Pods.Kind || pod.Controller().Name == "" {
		b.blame(s, topKind, top.Ref())
	}
}

func (b *Blocker) blame(s *cluster.Snapshot, kind *cluster.Kind, ref string) {
	if object := find(s, kind, ref); object != nil {
		b.Causes = append(b.Causes, Cause{kind.String(), ref, settings(object)})
	}
}

// changed names the causes that have been changed or removed. One that cannot be read has not.
func (b Blocker) changed(s *cluster.Snapshot) []string {
	var changed []string
	for _, cause := range b.Causes {
		for kind := range s.Lists {
			if kind.String() != cause.Kind || !s.Read(kind) {
				continue
			}
			if object := find(s, kind, cause.Object); object == nil || settings(object) != cause.Settings {
				changed = append(changed, cause.Object)
			}
		}
	}
	return slices.Compact(changed)
}

func (b Blocker) describe() policy.Text {
	var budgets []string
	for _, cause := range b.Causes {
		if cause.Kind == cluster.Budgets.String() {
			budgets = append(budgets, cause.Object)
		}
	}
	text := policy.Names(b.Pods)
	if text == "" {
		text = policy.Name(b.Finding.Object)
	}
	if len(budgets) > 0 {
		text += " behind " + policy.Names(budgets)
	}
	if b.Finding.Rule != "" {
		text += policy.Say(" (%s)", policy.Quote(string(b.Finding.Rule)))
	}
	return text
}

func find(s *cluster.Snapshot, kind *cluster.Kind, ref string) cluster.Object {
	for _, object := range s.Lists[kind].Objects {
		if object.Metadata().Ref() == ref {
			return object
		}
	}
	return nil
}

func settings(object cluster.Object) string {
	var asked struct {
		Spec json.RawMessage `json:"spec"`
	}
	if encoded, err := json.Marshal(object); err != nil || json.Unmarshal(encoded, &asked) != nil {
		return ""
	}
	// A snapshot holds only part of a workload's template, so its generation stands for the rest.
	var generation int64
	switch object.(type) {
	case *cluster.Deployment, *cluster.Workload:
		generation = object.Metadata().Generation
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(asked.Spec, "%d", generation)))
}
