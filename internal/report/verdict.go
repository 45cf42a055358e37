package report

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/draingate/draingate/policy"
)

// The wording in this file is shared by every format.

var icons = map[policy.Verdict]string{
	policy.Note: "💡", policy.Ready: "✅", policy.Risky: "⚠️", policy.Wait: "⏳", policy.Unknown: "❔", policy.Blocked: "⛔",
}

// Icon is a verdict's emoji.
func Icon(verdict policy.Verdict) string { return icons[verdict] }

// Headline answers "will the roll finish?" in one line that starts with the verdict.
func Headline(as policy.Assessment) policy.Text {
	var where policy.Text
	if i := slices.IndexFunc(as.Nodes, func(n policy.NodeVerdict) bool { return n.Verdict.Stalls() }); i >= 0 {
		where = policy.Say(" at %s, node %d of %d", policy.Name(as.Nodes[i].Name), i+1, len(as.Nodes))
	}
	switch as.Verdict {
	case policy.Blocked:
		if where == "" {
			return "Blocked: the roll will not finish until something is changed"
		}
		return "Blocked: the roll stalls" + where
	case policy.Wait:
		return "Wait: for now, the roll would stall" + where
	case policy.Risky:
		return policy.Say("Risky: the roll should finish, with %s", policy.Count(len(withSeverity(as.Findings, policy.Risky)), "risk"))
	case policy.Ready, policy.Note:
		if len(as.Nodes) == 0 {
			return "Ready: no node needs to roll"
		}
		return policy.Say("Ready: the roll of %s will finish", policy.Count(len(as.Nodes), "node"))
	default:
		return "Unknown: there is not enough to tell whether the roll will finish"
	}
}

// versions says what rolls from where to where, and under which roller.
func versions(as policy.Assessment) policy.Text {
	var running []policy.Text
	for _, node := range as.Nodes {
		if node.Version != "" && node.Version != as.Target {
			running = append(running, code(node.Version))
		}
	}
	slices.Sort(running)
	from := policy.List(slices.Compact(running))

	var parts []policy.Text
	switch {
	case as.Target != "" && from != "":
		parts = append(parts, "Talos "+from+" → "+code(as.Target))
	case as.Target != "":
		parts = append(parts, "Talos "+code(as.Target))
	}
	if as.Roller != "" {
		parts = append(parts, "rolled by "+policy.Quote(string(as.Roller)))
	}
	return sentence(policy.Join(parts, ", "))
}

func code(outside string) policy.Text { return "`" + policy.Quote(outside) + "`" }

// sentence gives text a capital and a full stop, where it lacks them.
func sentence(text policy.Text) policy.Text {
	if text == "" {
		return ""
	}
	if !strings.ContainsAny(string(text[len(text)-1:]), ".?!") {
		text += "."
	}
	// A first word such as "etcd" or "maxUnavailable" is a name, and keeps its case.
	word, _, _ := strings.Cut(string(text), " ")
	if strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) && r != ',' }) ||
		word == "etcd" || slices.Contains(policy.Rollers, policy.Roller(word)) {
		return text
	}
	first, size := utf8.DecodeRuneInString(word)
	return policy.Text(unicode.ToUpper(first)) + text[size:]
}

func role(node policy.NodeVerdict) string {
	switch {
	case node.ControlPlane:
		return "control plane"
	case node.Deleted:
		return "worker, to be deleted"
	}
	return "worker"
}

func place(source policy.Source) policy.Text {
	switch {
	case source.File == "":
		return ""
	case source.Line == 0:
		return code(source.File)
	}
	return code(source.File + ":" + strconv.Itoa(source.Line))
}

func length(limit policy.Limit) string {
	if limit.Seconds == 0 {
		return "none"
	}
	return policy.Span(limit.Duration())
}

func withSeverity(findings []policy.Finding, severities ...policy.Verdict) []policy.Finding {
	var found []policy.Finding
	for _, f := range findings {
		if slices.Contains(severities, f.Severity) {
			found = append(found, f)
		}
	}
	return found
}

// shownNodes picks at most limit nodes, as indexes in roll order. The worst are kept.
func shownNodes(nodes []policy.NodeVerdict, limit int) []int {
	shown := make([]int, len(nodes))
	for i := range shown {
		shown[i] = i
	}
	if len(nodes) <= limit {
		return shown
	}
	rank := func(i int) policy.Verdict {
		if nodes[i].Verdict.Stalls() {
			return policy.Blocked // so that the first stall is never dropped for a later, worse one
		}
		return nodes[i].Verdict
	}
	slices.SortStableFunc(shown, func(i, j int) int { return int(rank(j) - rank(i)) })
	shown = shown[:limit]
	slices.Sort(shown)
	return shown
}

// tally counts nodes by verdict, worst first: "1 blocked, 4 ready".
func tally(nodes []policy.NodeVerdict) string {
	counts := map[policy.Verdict]int{}
	for _, node := range nodes {
		counts[node.Verdict]++
	}
	var parts []string
	for verdict := policy.Blocked; verdict >= policy.Note; verdict-- {
		if counts[verdict] > 0 {
			parts = append(parts, strconv.Itoa(counts[verdict])+" "+verdict.String())
		}
	}
	return strings.Join(parts, ", ")
}
