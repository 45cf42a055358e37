package readiness_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/operator/cnpg"
	"github.com/draingate/draingate/policy/operator/longhorn"
)

// The seed is fixed, so that a run repeats. -rapid.seed gives another.
func init() { _ = flag.Set("rapid.seed", "1") }

func randomSite(t *testing.T, r *rapid.T) *site {
	s := newSite(t)
	s.plan = policy.Plan{Roller: rapid.SampledFrom(policy.Rollers).Draw(r, "roller"), Parallel: rapid.IntRange(0, 2).Draw(r, "parallel")}
	for i := range rapid.IntRange(1, 4).Draw(r, "workloads") {
		app := fmt.Sprint("app", i)
		nodes := rapid.SliceOfN(rapid.SampledFrom([]string{"w1", "w2", "w3"}), 1, 4).Draw(r, "nodes")
		spec := rapid.SampledFrom([]string{
			"{}", cpu("1500m"), "{priority: 100, containers: [{resources: {requests: {cpu: 2}}}]}",
			antiAffinity("app0", "kubernetes.io/hostname"), affinity("app1"), strings.Replace(spreadBy(""), "web", app, 1),
		}).Draw(r, "spec")
		s.workload(rapid.SampledFrom([]*cluster.Kind{cluster.ReplicaSets.Kind, cluster.StatefulSets.Kind}).Draw(r, "kind"), app, strings.Join(nodes, " "), spec)
		s.edit(cluster.Pods.Kind, "shop/"+app+"-0", rapid.SampledFrom([]string{"{}", "{}", crashing, justDown}).Draw(r, "health"))
		s.budget(app, rapid.SampledFrom([]string{oneMayGo, "{minAvailable: 1}", `{minAvailable: "50%"}`}).Draw(r, "budget"))
	}
	return s
}

func TestVerdictIgnoresListOrderAndLeavesTheSnapshotAlone(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := randomSite(t, r)
		first := s.assess()
		wantSound(r, first)
		for _, list := range s.Lists {
			slices.Reverse(list.Objects)
		}
		if diff := cmp.Diff(first, s.assess()); diff != "" {
			r.Fatal(diff)
		}
	})
}

func TestNothingStallsWithoutBudgets(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := randomSite(t, r)
		s.remove(cluster.Budgets.Kind, "")
		if a := s.assess(); a.Verdict != policy.Ready {
			r.Fatal(describe(a))
		}
	})
}

// A snapshot is taken over time, so any object may lack the ones that it refers to.
func TestTornSnapshotsGetAnAnswer(t *testing.T) {
	whole := recorded(t, "operators/incident")
	kinds := []*cluster.Kind{
		cluster.Nodes.Kind, cluster.Pods.Kind, cluster.Budgets.Kind, cluster.ReplicaSets.Kind, cluster.Claims.Kind, cnpg.Clusters.Kind,
		longhorn.Volumes.Kind, longhorn.Replicas.Kind, longhorn.Engines.Kind, longhorn.Nodes.Kind,
	}
	rapid.Check(t, func(r *rapid.T) {
		s := &site{t, &cluster.Snapshot{At: whole.At, Lists: map[*cluster.Kind]cluster.List{}}, ksail}
		s.plan.StorageWait.Value = rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(r, "wait")
		s.plan.Parallel = rapid.IntRange(0, 3).Draw(r, "parallel")
		for kind, list := range whole.Lists {
			s.Lists[kind] = list
		}
		for _, kind := range kinds {
			kept := slices.DeleteFunc(slices.Clone(whole.Lists[kind].Objects), func(cluster.Object) bool { return rapid.IntRange(0, 7).Draw(r, "drop") == 7 })
			s.Lists[kind] = cluster.List{Objects: kept}
		}
		wantSound(r, s.assess())
	})
}
