package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/draingate/draingate/policy"
)

// Assessment writes the verdict, the findings and the fix, and then the nodes and the timeouts.
func (t Terminal) Assessment(as policy.Assessment) error {
	const screen = 50
	a := t.audience
	headline := Signed(as.Verdict, a.Plain(Headline(as)))
	nodes := Columns([]string{"TURN", "NODE", "ROLE", "PODS", "VERDICT"}, each(nodeRows(as.Nodes), func(row nodeRow) []string {
		names := a.Plain(policy.Name(row.Name))
		if more := len(row.names) - 1; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		return []string{row.turns(), names, role(row.NodeVerdict), fmt.Sprint(row.Pods), Signed(row.Verdict, row.Verdict.String())}
	}))
	var fix, observed, rules string
	if as.Fix != nil {
		fix = t.Fix(*as.Fix)
	}
	if !as.ObservedAt.IsZero() {
		observed = Faint.Render("Observed " + When(as.ObservedAt))
	}
	if len(as.Findings) > 0 {
		rules = Faint.Render("To read about a rule: " + a.Plain(uncoded(ruleCommand(as.Findings[0].Rule))))
	}
	text := Blocks(
		Bold.Render(headline),
		t.findings(as, withSeverity(as.Findings, policy.Blocked, policy.Unknown, policy.Wait, policy.Risky)),
		fix,
		joinSome("\n", t.Hang("  ", uncoded(versions(as))), nodes),
		t.timeouts(as),
		t.findings(as, withSeverity(as.Findings, policy.Note)),
		joinSome("\n", t.Hang(Faint.Render("Not checked: "), policy.Join(as.NotChecked, "; ")), observed, rules),
	)
	if strings.Count(text, "\n") > screen { // the first line has scrolled away
		return t.Print(text, joinSome(" · ", headline, tally(as.Nodes)))
	}
	return t.Print(text)
}

// Findings is a block for Print, with each finding's remedy.
func (t Terminal) Findings(findings []policy.Finding) string {
	return t.findings(policy.Assessment{}, findings)
}

func (t Terminal) findings(as policy.Assessment, findings []policy.Finding) string {
	return Blocks(each(findings, func(f policy.Finding) string {
		return joinSome("\n",
			joinSome("  ", Signed(f.Severity, f.Severity.String()), Bold.Render(Printable(string(f.Rule))),
				t.audience.Plain(subject(f)), t.audience.Plain(uncoded(place(f.Source)))),
			t.Hang("  ", message(as, f)),
			t.Hang("  "+Bold.Render(adviceLabel(f))+" ", sentence(advice(as, f))),
		)
	})...)
}

func (t Terminal) timeouts(as policy.Assessment) string {
	if len(as.Chain) == 0 {
		return ""
	}
	const layout = "%-27s  %-7s  "
	lines := []string{Faint.Render(fmt.Sprintf("  "+layout+"FROM", "TIMES AND TIMEOUTS", "LENGTH"))}
	var mends []string
	for _, limit := range as.Chain {
		verdict := policy.Note
		if limit.Mend != "" {
			verdict = policy.Risky
		}
		mends = append(mends, t.Hang("  "+Signed(verdict, ""), sentence(unsaid(as, limit))))
		label := colours[verdict].Render(fmt.Sprintf("  "+layout, signs[verdict]+" "+string(limit.Link), length(limit)))
		lines = append(lines, cmp.Or(t.Hang(label, limit.Origin), label))
	}
	return joinSome("\n", append(lines, mends...)...)
}

// uncoded drops backticks from text that is too short to need them in a terminal.
func uncoded(text policy.Text) policy.Text {
	return policy.Text(strings.ReplaceAll(string(text), "`", ""))
}
