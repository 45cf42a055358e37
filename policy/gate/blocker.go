package gate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/operator/longhorn"
	"github.com/draingate/draingate/policy/sim"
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
	Kind string `json:"kind"`
	// Object is empty for all of the kind together.
	Object string `json:"object,omitempty"`
	// Settings is a digest of what the object asks for. Its status plays no part.
	Settings string `json:"settings"`
}

// widerCauses are the kinds that a rule's remedy may change instead of the objects that its finding names.
var widerCauses = map[policy.Rule]*cluster.Kind{
	sim.FitsNowhere:         cluster.Nodes.Kind,
	sim.ReplacementRefused:  cluster.Quotas.Kind,
	longhorn.LastReplica:    longhorn.Settings.Kind,
	longhorn.VolumeAttached: longhorn.Settings.Kind,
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
			if kind != cluster.Pods.Kind && kind != cluster.Nodes.Kind && b.Finding.Object != "" {
				b.blame(s, kind, b.Finding.Object)
			}
		}
		if kind := widerCauses[b.Finding.Rule]; s.Read(kind) {
			b.blame(s, kind, "")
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
		if budget.Selects(pod) {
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
	if digest := settings(s, kind, ref); digest != "" {
		b.Causes = append(b.Causes, Cause{kind.String(), ref, digest})
	}
}

// changed names the causes that have been changed or removed. One that cannot be read has not.
func (b Blocker) changed(s *cluster.Snapshot) []policy.Text {
	var changed []policy.Text
	for _, cause := range b.Causes {
		for kind := range s.Lists {
			if kind.String() != cause.Kind || !s.Read(kind) || settings(s, kind, cause.Object) == cause.Settings {
				continue
			}
			if cause.Object == "" {
				changed = append(changed, "the "+policy.Quote(cause.Kind))
			} else {
				changed = append(changed, policy.Name(cause.Object))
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

// settings is a digest of what one object asks for, or all of a kind for "". It is empty if there is no such object.
func settings(s *cluster.Snapshot, kind *cluster.Kind, ref string) string {
	var all []string
	for _, object := range s.Lists[kind].Objects {
		if name := object.Metadata().Ref(); ref == "" || ref == name {
			all = append(all, name+asked(object))
		}
	}
	if len(all) == 0 {
		return ""
	}
	slices.Sort(all)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, all)))
}

// asked is the part of an object that people set, and that a roll does not.
func asked(object cluster.Object) string {
	var generation int64
	switch o := object.(type) {
	case *cluster.Node:
		return fmt.Sprint(o.Status.Allocatable.Cpu().Value(), o.Status.Allocatable.Memory().Value()>>30) // a reboot moves the last digits
	case *cluster.Deployment, *cluster.Workload:
		// A snapshot holds only part of a template, so the generation stands for the rest.
		generation = o.Metadata().Generation
	}
	var parts struct{ Spec, Value, Webhooks json.RawMessage }
	if encoded, err := json.Marshal(object); err != nil || json.Unmarshal(encoded, &parts) != nil {
		return ""
	}
	return fmt.Sprintf("%s%s%s%d", parts.Spec, parts.Value, parts.Webhooks, generation)
}
