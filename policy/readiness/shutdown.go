package readiness

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

var (
	ShutdownMismatch = policy.NewRule("shutdown-timeout-mismatch")
	SlowFailover     = policy.NewRule("slow-failover")
)

// eachEvicted applies a rule to the pods that the roll evicts, until it has a note for their workload.
func (r *roll) eachEvicted(rule func(pod *cluster.Pod, workload policy.Text) (policy.Finding, bool)) (found []policy.Finding) {
	seen := map[string]bool{}
	for _, turn := range r.Turns {
		for _, p := range turn.Evicted {
			if seen[p.Workload] {
				continue
			}
			seen[p.Workload] = true
			if f, ok := rule(p.Pod, policy.Name(p.Workload)); ok {
				f.Severity, f.Kind, f.Object = policy.Note, p.Kind, p.Workload
				found = append(found, f)
			}
		}
	}
	return found
}

// controllerRuntimeLimit is how long such a program waits for its work to end, whatever its pod's grace.
const controllerRuntimeLimit = 30 * time.Second

func isCrossplaneProvider(pod *cluster.Pod) bool {
	_, labelled := pod.Labels["pkg.crossplane.io/provider"]
	return labelled || runsTerraformProvider(pod)
}

var runsTerraformProvider = runs("provider-opentofu", "provider-terraform")

func shutdownMismatches(r *roll) []policy.Finding {
	return r.eachEvicted(func(pod *cluster.Pod, workload policy.Text) (policy.Finding, bool) {
		grace := pod.Spec.Grace()
		for i, c := range pod.Spec.Containers {
			flag, limit, limited := c.ShutdownLimit()
			source, setting := policy.Quote(flag), policy.Quote(flag)
			if !limited && i == 0 && isCrossplaneProvider(pod) {
				limit, limited = controllerRuntimeLimit, true
				source, setting = "controller-runtime's default", "`--graceful-shutdown-timeout`, where the provider has it,"
			}
			sleep := c.PreStopSleep()
			needs := policy.Say("%s (%s)", policy.Span(limit), source)
			if sleep > 0 {
				needs += policy.Say(" after a `preStop` sleep of %s", policy.Span(sleep))
			}
			f := policy.Finding{Rule: ShutdownMismatch}
			switch used := sleep + max(0, limit); {
			case !limited && sleep > 0 && sleep >= grace:
				f.Message = policy.Say("%s sleeps for %s in `preStop`, which uses up its grace period of %s before it is told to stop.", workload, policy.Span(sleep), policy.Span(grace))
				f.Remedy = "Raise `terminationGracePeriodSeconds` above the sleep, by as long as the program needs."
			case !limited || limit < 0: // a negative limit is none
				continue
			case used > grace:
				f.Message = policy.Say("%s allows itself %s to shut down, but is killed when its grace period of %s ends.", workload, needs, policy.Span(grace))
				f.Remedy = policy.Say("Set `terminationGracePeriodSeconds` to %.0f.", (used + 10*time.Second).Seconds())
			case grace > 2*used && grace-used > time.Minute: // some slack is good practice
				f.Message = policy.Say("%s has a grace period of %s, but gives up on its work after %s.", workload, policy.Span(grace), needs)
				f.Remedy = policy.Say("Set %s to %s.", setting, policy.Span(grace-sleep-10*time.Second))
			default:
				continue
			}
			return f, true
		}
		return policy.Finding{}, false
	})
}

const (
	criticalPriority  = 2_000_000_000
	defaultToleration = 300 * time.Second
)

func slowFailovers(r *roll) []policy.Finding {
	// Kubernetes 1.32 raised the node monitor's grace from 40 s to 50 s, and it looks every 5 s.
	noticed := 55 * time.Second
	if v := versions(cluster.Nodes.In(r.Snapshot), kubeletVersion); len(v) > 0 && v[0].Minor() < 32 {
		noticed = 45 * time.Second
	}
	replicaSets := cluster.ReplicaSets.ByRef(r.Snapshot)
	return r.eachEvicted(func(pod *cluster.Pod, workload policy.Text) (policy.Finding, bool) {
		if pod.Spec.Priority < criticalPriority && !strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
			return policy.Finding{}, false
		}
		set := replicaSets[pod.Sibling(pod.Controller().Name)]
		single := set != nil && (set.Spec.Replicas == nil || *set.Spec.Replicas == 1)
		const mended = 10 * time.Second
		return policy.Finding{
			Rule: SlowFailover,
			Message: policy.Say("%s is critical and has one replica. If its node is lost, it is replaced after about %s: %.0f s to notice + the default %.0f s toleration.",
				workload, policy.Span(noticed+defaultToleration), noticed.Seconds(), defaultToleration.Seconds()),
			Remedy: policy.Say("Tolerate `%s` and `%s` (`NoExecute`) with `tolerationSeconds: %.0f`, which makes it about %s.",
				corev1.TaintNodeUnreachable, corev1.TaintNodeNotReady, mended.Seconds(), policy.Span(noticed+mended)),
		}, single && keepsDefaultToleration(pod)
	})
}

func keepsDefaultToleration(pod *cluster.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		applies := (t.Key == corev1.TaintNodeUnreachable || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		return applies && (t.TolerationSeconds == nil || time.Duration(*t.TolerationSeconds)*time.Second != defaultToleration)
	})
}
