package readiness_test

import (
	"fmt"
	"testing"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/readiness"
	"github.com/draingate/draingate/test/largecluster"
)

func largeSite(t testing.TB, nodes int) *site {
	s, err := largecluster.Cluster{Nodes: nodes, Seed: 7}.Snapshot(readiness.Kinds())
	if err != nil {
		t.Fatal(err)
	}
	return &site{t, policy.Inputs{Snapshot: s, Plan: ksail}}
}

func TestALargeHealthyClusterPasses(t *testing.T) {
	if a := largeSite(t, 60).assess(); a.Verdict > policy.Risky || len(a.Nodes) != 60 {
		t.Error(describe(a))
	}
}

// The sick clusters are there because explaining a stall must stay linear too.
func BenchmarkAssess(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		for _, c := range []struct {
			name  string
			spoil func(*site)
		}{
			{"healthy", func(*site) {}},
			{"closed", func(s *site) { s.edit(cluster.Budgets.Kind, "", "{spec: {minAvailable: null, maxUnavailable: 0}}") }},
			{"full", func(s *site) { s.edit(cluster.Nodes.Kind, "", "{status: {allocatable: {pods: 28}}}") }},
		} {
			b.Run(fmt.Sprint(c.name, "/", nodes), func(b *testing.B) {
				s := largeSite(b, nodes)
				c.spoil(s)
				b.ReportAllocs()
				for b.Loop() {
					s.assess()
				}
			})
		}
	}
}
