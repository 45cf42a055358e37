package main

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/draingate/draingate/policy"
)

func TestALargeRunMeetsEveryFeature(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(largeRun) {
		s := generate(seed + 1)
		if again := generate(seed + 1); !reflect.DeepEqual(s, again) {
			t.Fatalf("seed %d gives two scenarios", seed+1)
		}
		for _, feature := range s.features {
			seen[feature] = true
		}
	}
	for _, c := range slices.Concat(clusterShapes, controllers, placements, budgets) {
		if !seen[c.name] {
			t.Errorf("no cluster has %q", c.name)
		}
	}
}

func TestJudge(t *testing.T) {
	stuck := outcome{Node: "worker-1"}
	right := slices.Repeat([]trial{{Verdict: policy.Ready}, {Verdict: policy.Blocked, Truth: stuck}}, 45)
	hedges := func(finished, stalled int) []trial {
		return slices.Concat(slices.Repeat([]trial{{Verdict: policy.Risky}}, finished), slices.Repeat([]trial{{Verdict: policy.Unknown, Truth: stuck}}, stalled))
	}
	for name, c := range map[string]struct {
		trials []trial
		want   string
	}{
		"all right":                {right, ""},
		"stuck called ready":       {[]trial{{Verdict: policy.Ready, Truth: stuck}}, "stuck on worker-1, called ready"},
		"finishing called blocked": {[]trial{{Verdict: policy.Blocked}}, "finished, called blocked"},
		"finishing called wait":    {[]trial{{Verdict: policy.Wait}}, "finished, called wait"},
		"hedging in a small run":   {hedges(3, 3), ""},
		"a little hedging":         {slices.Concat(right, right, hedges(9, 9)), ""},
		"too much hedging":         {slices.Concat(right, right, hedges(0, 10)), "10 of 100 stuck rolls"},
	} {
		if err := judge(c.trials); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
