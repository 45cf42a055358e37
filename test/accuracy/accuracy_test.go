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
	for seed := range uint64(150) {
		s := generate(seed + 1)
		if again := generate(seed + 1); !reflect.DeepEqual(s, again) {
			t.Fatalf("seed %d gives two scenarios", seed+1)
		}
		for _, feature := range s.features {
			seen[feature] = true
		}
	}
	for _, c := range slices.Concat([]choice{{name: fullCluster}}, clusterShapes, controllers, placements, budgets) {
		if !seen[c.name] {
			t.Errorf("no cluster has %q", c.name)
		}
	}
}

// rolled is a trial whose real rolls are written as "s" for stuck and "f" for finished.
func rolled(verdict policy.Verdict, odds float64, rolls string) trial {
	t := trial{Verdict: verdict, Odds: odds}
	for _, roll := range rolls {
		t.Rolls = append(t.Rolls, outcome{Node: map[rune]string{'s': "worker-1"}[roll]})
	}
	return t
}

func TestJudge(t *testing.T) {
	right := func(n int) []trial {
		return slices.Repeat([]trial{rolled(policy.Ready, 0, "f"), rolled(policy.Blocked, 1, "s")}, n)
	}
	risky := func(n int) []trial { return slices.Repeat([]trial{rolled(policy.Risky, 0.2, "fffff")}, n) }
	for name, c := range map[string]struct {
		trials []trial
		want   string
	}{
		"all right":                 {right(3), ""},
		"stuck called ready":        {[]trial{rolled(policy.Ready, 0, "sss")}, "stuck in 3 of 3 rolls, called ready"},
		"stuck called risky":        {[]trial{rolled(policy.Risky, 0.3, "sfsfs")}, "stuck in 3 of 5 rolls, called risky at 30%"},
		"seldom stuck called ready": {[]trial{rolled(policy.Ready, 0, "sfff")}, ""},
		"finishing called blocked":  {[]trial{rolled(policy.Blocked, 0.6, "sffsf")}, "called blocked"},
		"finishing called wait":     {[]trial{rolled(policy.Wait, 1, "fff")}, "called wait"},
		"finishing called unknown":  {[]trial{rolled(policy.Unknown, 0, "fff")}, "called unknown"},
		"risky, and borne out":      {slices.Repeat([]trial{rolled(policy.Risky, 0.2, "fsfff")}, 3), "3 of the 3 rolls that finish"},
		"one risky in a small run":  {slices.Concat(right(2), risky(1)), ""},
		"two risky in a small run":  {slices.Concat(right(2), risky(2)), "2 of the 4 rolls that finish"},
		"5% risky in a large run":   {slices.Concat(right(76), risky(4)), ""},
		"more risky in a large run": {slices.Concat(right(75), risky(4)), "4 of the 79 rolls that finish"},
	} {
		if err := judge(c.trials); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestWhichRollsAreRepeated(t *testing.T) {
	for _, c := range []struct {
		trial
		again bool
	}{
		{rolled(policy.Ready, 0, "f"), false}, {rolled(policy.Blocked, 1, "s"), false},
		{rolled(policy.Ready, 0, "s"), true}, {rolled(policy.Ready, 0, "sff"), true},
		{rolled(policy.Ready, 0, "sfff"), false}, {rolled(policy.Blocked, 1, "fff"), false},
		{rolled(policy.Risky, 0.1, "ffff"), true}, {rolled(policy.Blocked, 0.7, "sssss"), false},
		{rolled(policy.Risky, 0.4, "sssff"), true}, {rolled(policy.Risky, 0.4, "sssffff"), true}, {rolled(policy.Risky, 0.4, "sssssssssssssss"), false},
	} {
		if c.needsAnotherRoll(5) != c.again {
			t.Errorf("%s: another roll is %t", c.trial, !c.again)
		}
	}
}

func TestCalibration(t *testing.T) {
	var table strings.Builder
	printCalibration(&table, []trial{rolled(policy.Risky, 0.3, "sffff"), rolled(policy.Risky, 0.4, "ssfff"), rolled(policy.Blocked, 1, "s")})
	if got, want := strings.Join(strings.Fields(table.String()), " "), "25% to 49% 2 10 35% 30% 100% 1 1 100% 100%"; !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want it to end in %q", got, want)
	}
}
