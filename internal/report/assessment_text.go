package report

import (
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
		t.chain(as.Chain),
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

func (t Terminal) chain(chain []policy.Limit) string {
	var rows [][]string
	var mends []string
	for _, limit := range chain {
		verdict := policy.Ready
		if limit.Mend != "" {
			verdict = policy.Risky
			mends = append(mends, t.Hang("  "+Signed(verdict, ""), sentence(limit.Mend)))
		}
		rows = append(rows, []string{Signed(verdict, string(limit.Link)), length(limit), t.audience.Plain(limit.Origin)})
	}
	return joinSome("\n", Columns([]string{"TIMEOUT CHAIN", "LENGTH", "FROM"}, rows), joinSome("\n", mends...))
}

// uncoded drops backticks from text that is too short to need them in a terminal.
func uncoded(text policy.Text) policy.Text {
	return policy.Text(strings.ReplaceAll(string(text), "`", ""))
}
