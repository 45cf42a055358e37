package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/draingate/draingate/policy"
)

// Assessment is the whole of an assessment as Markdown, in at most limit bytes.
func (a Audience) Assessment(as policy.Assessment, limit int) string {
	headline := Icon(as.Verdict) + " **" + a.Markdown(Headline(as)) + "**"
	return Clip(Blocks(headline, a.AssessmentBody(as, limit-len(headline)-len("\n\n"))), limit)
}

// AssessmentBody is Assessment without its first line, for a caller with a
// headline of its own. To fit the limit it drops nodes and notes first, then
// risks, and blockers last.
func (a Audience) AssessmentBody(as policy.Assessment, limit int) string {
	keep := room{nodes: 256, notes: 64, risks: 64, blockers: 256}
	for {
		body := a.assessmentBody(as, keep)
		if len(body) <= limit || !keep.shrink() {
			return Clip(body, limit)
		}
	}
}

// room is how many of each kind of item to show.
type room struct{ nodes, notes, risks, blockers int }

func (r *room) shrink() bool {
	switch {
	case r.nodes > 8:
		r.nodes /= 4
		r.notes /= 4
	case r.risks > 1:
		r.risks /= 4
	case r.blockers > 1:
		r.blockers = r.blockers * 3 / 4
	default:
		return false
	}
	return true
}

func (a Audience) assessmentBody(as policy.Assessment, keep room) string {
	const unfoldedNodes = 12
	notes := withSeverity(as.Findings, policy.Note)
	noteList, nodes, chain := a.findings(notes, keep.notes), a.nodeTable(as.Nodes, keep.nodes), a.chainTable(as.Chain)

	if as.Verdict <= policy.Ready {
		summary := "Details"
		if len(notes) > 0 {
			summary += " and " + policy.Count(len(notes), "note")
		}
		return Fold(summary, Blocks(
			a.Markdown(versions(as)), nodes, Section("Timeout chain", chain), Section("Notes", noteList), a.footer(as, keep.notes),
		))
	}
	if len(as.Nodes) > unfoldedNodes {
		nodes = Fold(policy.Count(len(as.Nodes), "node")+": "+tally(as.Nodes), nodes)
	}
	if slices.ContainsFunc(as.Chain, func(l policy.Limit) bool { return l.Mend != "" }) {
		chain = Section("Timeout chain", chain)
	} else {
		chain = Fold("Timeout chain", chain)
	}
	return Blocks(
		a.Markdown(versions(as)),
		nodes,
		Section("What stops the roll", a.findings(withSeverity(as.Findings, policy.Blocked, policy.Wait), keep.blockers)),
		Section("What is not known", a.findings(withSeverity(as.Findings, policy.Unknown), keep.blockers)),
		Section("Risks", a.findings(withSeverity(as.Findings, policy.Risky), keep.risks)),
		chain,
		Fold(policy.Count(len(notes), "note"), noteList),
		a.footer(as, keep.notes),
	)
}

func (a Audience) nodeTable(nodes []policy.NodeVerdict, limit int) string {
	var rows [][]string
	for _, i := range shownNodes(nodes, limit) {
		node := nodes[i]
		rows = append(rows, []string{
			strconv.Itoa(i + 1), a.Markdown(policy.Name(node.Name)), role(node),
			// The count moves with every scale-up, which is no reason to edit a comment.
			Ticking(strconv.Itoa(node.Pods)), Icon(node.Verdict) + " " + node.Verdict.String(),
		})
	}
	table := Table([]string{"Turn", "Node", "Role", "Pods to move", "Verdict"}, rows)
	if len(rows) < len(nodes) {
		return Blocks(table, fmt.Sprintf("These are the worst %d of %d nodes. `draingate check` lists them all.", len(rows), len(nodes)))
	}
	return table
}

// Findings lists findings with their remedies.
func (a Audience) Findings(findings []policy.Finding) string { return a.findings(findings, 20) }

func (a Audience) findings(findings []policy.Finding, limit int) string {
	return Bullets(firstOf(findings, limit, func(f policy.Finding) string {
		var remedy string
		if f.Remedy != "" {
			remedy = "**Remedy:** " + a.Markdown(sentence(f.Remedy))
		}
		about := joinSome(" · ", Link(a.Quote(string(f.Rule)), RuleURL(f.Rule)), a.Markdown(place(f.Source)))
		return joinSome("<br>\n  ", Icon(f.Severity)+" "+a.Markdown(sentence(f.Message)), remedy, small(about))
	}))
}

func (a Audience) chainTable(chain []policy.Limit) string {
	var rows [][]string
	for _, limit := range chain {
		fits := Icon(policy.Ready)
		if limit.Mend != "" {
			fits = Icon(policy.Risky) + " " + a.Markdown(sentence(limit.Mend))
		}
		rows = append(rows, []string{a.Quote(string(limit.Link)), length(limit), a.Markdown(limit.Origin), fits})
	}
	return Table([]string{"Limit, innermost first", "Length", "From", "Fits"}, rows)
}

func (a Audience) footer(as policy.Assessment, limit int) string {
	var observed, notChecked string
	if !as.ObservedAt.IsZero() {
		observed = "Observed " + Ticking(When(as.ObservedAt)) + "."
	}
	if len(as.NotChecked) > 0 {
		notChecked = "Not checked: " + joinSome("; ", firstOf(as.NotChecked, max(limit, 16), a.Markdown)...) + "."
	}
	return small(joinSome(" ", observed, notChecked, a.aliasNotice()))
}

func (a Audience) aliasNotice() string {
	if a.Aliased() {
		return "Cluster names are aliases, because this repository is public."
	}
	return ""
}
