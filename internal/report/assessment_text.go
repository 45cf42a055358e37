package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/draingate/draingate/policy"
)

// Assessment writes the verdict, a row per node, and then the findings.
func (t Terminal) Assessment(as policy.Assessment) error {
	const manyNodes = 30
	a := t.audience
	headline := Signed(as.Verdict, a.Plain(Headline(as)))

	var rows [][]string
	for i, node := range as.Nodes {
		rows = append(rows, []string{
			strconv.Itoa(i + 1), a.Plain(policy.Name(node.Name)), role(node), strconv.Itoa(node.Pods),
			Signed(node.Verdict, node.Verdict.String()),
		})
	}
	var observed, reminder string
	if !as.ObservedAt.IsZero() {
		observed = Faint.Render("Observed " + When(as.ObservedAt))
	}
	if len(rows) > manyNodes { // the first line has scrolled away
		reminder = headline + " (" + tally(as.Nodes) + ")"
	}
	return t.Print(
		joinSome("\n", Bold.Render(headline), t.Hang("  ", uncoded(versions(as)))),
		Columns([]string{"TURN", "NODE", "ROLE", "PODS", "VERDICT"}, rows),
		t.Findings(as.Findings),
		t.chain(as),
		joinSome("\n", t.Hang(Faint.Render("Not checked: "), policy.Join(as.NotChecked, "; ")), observed),
		reminder,
	)
}

// Findings is a block for Print, with each finding's remedy.
func (t Terminal) Findings(findings []policy.Finding) string {
	return Blocks(each(findings, func(f policy.Finding) string {
		return joinSome("\n",
			joinSome("  ", Signed(f.Severity, f.Severity.String()), Bold.Render(Printable(string(f.Rule))), t.audience.Plain(uncoded(place(f.Source)))),
			t.Hang("  ", sentence(f.Message)),
			t.Hang("  "+Bold.Render("Remedy:")+" ", sentence(f.Remedy)),
		)
	})...)
}

// chain leaves out a mend that a finding has just given as its remedy.
func (t Terminal) chain(as policy.Assessment) string {
	if len(as.Chain) == 0 {
		return ""
	}
	const layout = "%-27s  %-7s  "
	lines := []string{Faint.Render(fmt.Sprintf("  "+layout+"FROM", "TIMEOUT CHAIN", "LENGTH"))}
	var mends []string
	for _, limit := range as.Chain {
		verdict := policy.Ready
		if limit.Mend != "" {
			verdict = policy.Risky
		}
		if !slices.ContainsFunc(as.Findings, func(f policy.Finding) bool { return f.Remedy == limit.Mend }) {
			mends = append(mends, t.Hang("  "+Signed(verdict, ""), sentence(limit.Mend)))
		}
		label := colours[verdict].Render(fmt.Sprintf("  "+layout, signs[verdict]+" "+string(limit.Link), length(limit)))
		lines = append(lines, cmp.Or(t.Hang(label, limit.Origin), label))
	}
	return joinSome("\n", append(lines, mends...)...)
}

// uncoded drops backticks from text that is too short to need them in a terminal.
func uncoded(text policy.Text) policy.Text {
	return policy.Text(strings.ReplaceAll(string(text), "`", ""))
}
