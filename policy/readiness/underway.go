package readiness

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// UpgradeUnderWay is a node in the middle of its turn.
var UpgradeUnderWay = policy.NewRule("upgrade-under-way")

// usualTurn bounds a drain that has no timeout, and a restart.
const usualTurn = 10 * time.Minute

// duringUpgrade says so when nodes are in the middle of their turn, and takes them as back in
// service. The other findings are then the cluster's own, and not what any healthy drain causes.
func duringUpgrade(in policy.Inputs) policy.Inputs {
	s := in.Snapshot
	var draining, restarting []string
	var nodes []cluster.Object
	for _, node := range cluster.Nodes.In(s) {
		switch turnOf(node, s, cmp.Or(in.Plan.DrainLimit(), usualTurn)) {
		case isDraining:
			draining, node = append(draining, node.Name), backInService(node)
		case isRestarting:
			restarting, node = append(restarting, node.Name), backInService(node)
		}
		nodes = append(nodes, node)
	}
	if len(draining)+len(restarting) == 0 {
		return in
	}
	after := *s
	after.Lists = maps.Clone(s.Lists)
	after.Lists[cluster.Nodes.Kind] = cluster.List{Objects: nodes}
	after.Lists[cluster.Pods.Kind] = cluster.List{Objects: schedulableAgain(cluster.Pods.In(s))}

	slices.Sort(draining)
	slices.Sort(restarting)
	first := slices.Concat(draining, restarting)[0]
	in.Snapshot, in.Findings = &after, append(slices.Clip(in.Findings), policy.Finding{
		Rule: UpgradeUnderWay, Severity: policy.Wait, Node: first, Kind: cluster.Nodes.Name, Object: first,
		Message: "An upgrade is under way; " + policy.List(slices.Concat(are(draining, "draining"), are(restarting, "restarting"))) + ".",
		Remedy:  "Wait for it to end.",
	})
	return in
}

func are(nodes []string, doing string) []policy.Text {
	switch len(nodes) {
	case 0:
		return nil
	case 1:
		return []policy.Text{policy.Say("%s is %s", policy.Name(nodes[0]), doing)}
	}
	return []policy.Text{policy.Say("%s are %s", policy.Names(nodes), doing)}
}

type turnStage int

const (
	noTurn turnStage = iota
	isDraining
	isRestarting
)

// turnOf wants more than a cordon, which a person may have made: it must be recent, and pods must be leaving or the node restarting.
func turnOf(node *cluster.Node, s *cluster.Snapshot, drainLimit time.Duration) turnStage {
	if !node.Spec.Unschedulable {
		return noTurn
	}
	var cordoned time.Time // zero where the taint has not been added, or has no time
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil {
			cordoned = taint.TimeAdded.Time
		}
	}
	if !cordoned.IsZero() && s.At.Sub(cordoned) > drainLimit+usualTurn {
		return noTurn
	}
	var left, leaving int
	for _, pod := range cluster.Pods.In(s) {
		if pod.Spec.NodeName == node.Name && !pod.Stays() && !pod.Finished() {
			if left++; pod.Terminating() && s.At.Before(pod.Deadline) && s.At.Sub(pod.DeletionAsked()) < drainLimit {
				leaving++
			}
		}
	}
	down := node.Status.Conditions.Get("Ready").Changed
	switch {
	case !node.Ready():
		if !cordoned.IsZero() && left == 0 && down.After(cordoned) && s.At.Sub(down) < usualTurn {
			return isRestarting
		}
	case cordoned.IsZero():
		if leaving > 0 || replacing(s, s.At.Add(-time.Minute)) {
			return isDraining
		}
	case s.At.Sub(cordoned) < drainLimit && (leaving > 0 || replacing(s, cordoned)):
		return isDraining
	}
	return noTurn
}

// replacing reports whether a workload from before a moment has made a pod since, which is not ready yet.
func replacing(s *cluster.Snapshot, since time.Time) bool {
	owners := map[string]bool{}
	for _, pod := range cluster.Pods.In(s) {
		if !pod.Created.Before(since) && !pod.Ready() && !pod.Finished() && !pod.Stays() {
			owners[pod.Controller().UID] = true
		}
	}
	return slices.ContainsFunc(slices.Concat(cluster.ReplicaSets.In(s), cluster.StatefulSets.In(s)), func(w *cluster.Workload) bool {
		return owners[w.UID] && !w.Created.IsZero() && w.Created.Before(since)
	})
}

// schedulableAgain drops the scheduler's refusals, which date from when a node was missing.
func schedulableAgain(pods []*cluster.Pod) []cluster.Object {
	objects := make([]cluster.Object, len(pods))
	for i, pod := range pods {
		if objects[i] = pod; pod.Spec.NodeName == "" && pod.Status.Conditions.Get("PodScheduled").Reason == corev1.PodReasonUnschedulable {
			untried := *pod
			untried.Status.Conditions = nil
			objects[i] = &untried
		}
	}
	return objects
}

func backInService(node *cluster.Node) *cluster.Node {
	back := *node
	back.Spec.Unschedulable = false
	back.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeUnschedulable || t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
	if !node.Ready() {
		back.Status.Conditions = cluster.Conditions{{Type: "Ready", Status: "True"}}
	}
	return &back
}
