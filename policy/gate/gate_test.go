package gate

import (
	"testing"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
)

var standing = &Hold{Conditions: []Condition{{Met: true}, {}}}

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct {
		Case
		want Decision
	}{
		"nothing known":          {Case{}, Decision{Open, Judged}},
		"ready":                  {Case{Verdict: policy.Ready}, Decision{Success, Judged}},
		"risky":                  {Case{Verdict: policy.Risky}, Decision{Neutral, Judged}},
		"risky and strict":       {Case{Verdict: policy.Risky, Strict: true}, Decision{Failure, Judged}},
		"wait":                   {Case{Verdict: policy.Wait}, Decision{Open, Judged}},
		"blocked":                {Case{Verdict: policy.Blocked}, Decision{Failure, Judged}},
		"a fork tells nothing":   {Case{Verdict: policy.Blocked, Hold: standing, UnapprovedFork: true}, Decision{Open, Fork}},
		"held though ready":      {Case{Verdict: policy.Ready, Hold: standing}, Decision{Failure, Held}},
		"a hold that has lifted": {Case{Verdict: policy.Ready, Hold: &Hold{Conditions: []Condition{{Met: true}}}}, Decision{Success, Judged}},
		"checklist":              {Case{Verdict: policy.Ready, Unticked: true}, Decision{Failure, Unticked}},
		"override":               {Case{Verdict: policy.Blocked, Hold: standing, Override: &history.Override{}}, Decision{Success, Overridden}},
		"another roll's cordons": {Case{Verdict: policy.Blocked, OtherRoll: true, NodesOutOfService: true}, Decision{Open, Busy}},
		"ready beside a roll":    {Case{Verdict: policy.Ready, OtherRoll: true}, Decision{Open, Busy}},
		"blocked beside a roll":  {Case{Verdict: policy.Blocked, OtherRoll: true}, Decision{Failure, Judged}},
	} {
		if got := Decide(c.Case); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestDecideGroup(t *testing.T) {
	blocked, ready := Case{Verdict: policy.Blocked}, Case{Verdict: policy.Ready}
	deploy := func(conclusion string) history.Run { return history.Run{Role: history.Deploy, Conclusion: conclusion} }
	waiting, rolling := Decision{Open, Judged}, Decision{Open, Rolling}
	for name, c := range map[string]struct {
		Group
		want Decision
	}{
		"a pass stands":                   {Group{Case: blocked, Before: Decision{Neutral, Judged}, Deploy: deploy("failure")}, Decision{Neutral, Judged}},
		"a failure stands":                {Group{Case: ready, Before: Decision{Failure, Held}, Deploy: deploy("success")}, Decision{Failure, Held}},
		"but for an override":             {Group{Case: Case{Override: &history.Override{}}, Before: Decision{Failure, Held}}, Decision{Success, Overridden}},
		"a wait clears before any cordon": {Group{Case: ready, Before: waiting, Deploy: deploy("")}, Decision{Success, Judged}},
		"blocked before any cordon":       {Group{Case: blocked, Deploy: deploy("")}, Decision{Failure, Judged}},
		"its own cordon":                  {Group{Case: blocked, Before: waiting, Deploy: deploy(""), NodesNewlyOutOfService: true}, rolling},
		"between two nodes":               {Group{Case: ready, Before: rolling, Deploy: deploy("")}, rolling},
		"a cordon with no job in sight":   {Group{Case: blocked, Before: waiting, NodesNewlyOutOfService: true}, rolling},
		"the deploy succeeds":             {Group{Before: rolling, Deploy: deploy("success")}, Decision{Success, Deployed}},
		"the deploy is cancelled":         {Group{Case: ready, Before: rolling, Deploy: deploy("cancelled")}, Decision{Failure, Deployed}},
	} {
		if got := DecideGroup(c.Group); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
