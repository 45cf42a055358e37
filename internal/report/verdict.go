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

// Headline answers "will the upgrade finish?" in one line that starts with the verdict.
func Headline(as policy.Assessment) policy.Text {
	deciding := withSeverity(as.Findings, as.Verdict)
	var cause policy.Finding
	if len(deciding) > 0 {
		cause = deciding[0]
	}
	var where policy.Text
	if cause.Node != "" {
		where = " at " + policy.Name(cause.Node)
	}
	switch as.Verdict {
	case policy.Blocked:
		switch {
		case cause.Limit > 0:
			return "Blocked: the upgrade will probably time out" + where
		case cause.Stalls < cause.Playouts:
			return "Blocked: the upgrade will probably stall" + where
		case where == "":
			return "Blocked: the upgrade cannot finish"
		}
		return "Blocked: the upgrade will stall" + where
	case policy.Wait:
		if cause.Rule == underWay {
			return "Wait: " + policy.Text(strings.TrimSuffix(strings.Replace(string(cause.Message), "An ", "an ", 1), "."))
		}
		return "Wait: for now, the upgrade would stall" + where
	case policy.Risky:
		if cause.Rule == "adds-blocker" {
			return "Risky: this change would stall the next upgrade"
		}
		return policy.Say("Risky: the upgrade should finish, with %s", policy.Count(len(deciding), "risk"))
	case policy.Ready, policy.Note:
		if len(as.Nodes) == 0 {
			return "Ready: no node needs to restart"
		}
		return policy.Say("Ready: the upgrade of %s should finish", policy.Count(len(as.Nodes), "node"))
	default:
		return "Unknown: there is not enough to tell whether the upgrade will finish"
	}
}

// underWay is the rule whose message is the headline.
const underWay = "upgrade-under-way"

// message is a finding's message, unless the headline has said it.
func message(as policy.Assessment, f policy.Finding) policy.Text {
	if f.Rule == underWay && as.Verdict == policy.Wait && as.Findings[0].Rule == underWay {
		return ""
	}
	return sentence(f.Message)
}

// subject is a finding's object with its kind, where its message names the object alone.
func subject(f policy.Finding) policy.Text {
	said := strings.ToLower(string(f.Message))
	if strings.Contains(said, strings.ToLower(f.Kind)) || !strings.Contains(said, strings.ToLower(string(policy.Name(f.Object)))) {
		return ""
	}
	if f.Kind == "Cluster" { // alone, it would read as the Kubernetes cluster
		return "CloudNativePG Cluster " + policy.Name(f.Object)
	}
	return policy.Quote(f.Kind) + " " + policy.Name(f.Object)
}

// ruleCommand explains a rule, wherever the binary is.
func ruleCommand(rule policy.Rule) policy.Text { return code("draingate rules " + string(rule)) }

// advice is a finding's remedy, unless a proved fix stands in its place.
func advice(as policy.Assessment, f policy.Finding) policy.Text {
	same := func(left policy.Finding) bool {
		return left.Rule == f.Rule && left.Kind == f.Kind && left.Object == f.Object
	}
	if as.Fix != nil && f.Severity > policy.Ready && !slices.ContainsFunc(as.Fix.Remaining, same) {
		return ""
	}
	return f.Remedy
}

func adviceLabel(f policy.Finding) string {
	switch f.Severity {
	case policy.Wait:
		return "Next:"
	case policy.Note:
		return "Optional:"
	}
	return "Fix:"
}

// unsaid is how to make room in a limit, unless a remedy or the fix has said so.
func unsaid(as policy.Assessment, limit policy.Limit) policy.Text {
	if as.Fix != nil && slices.ContainsFunc(as.Fix.Edits, func(e policy.Edit) bool { return e.Timeout != "" }) ||
		slices.ContainsFunc(as.Findings, func(f policy.Finding) bool { return strings.Contains(string(f.Remedy), string(limit.Mend)) }) {
		return ""
	}
	return limit.Mend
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
		parts = append(parts, "upgraded by "+policy.Quote(string(as.Roller)))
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

// withSeverity copies nothing where those findings stand together, as in an assessment.
func withSeverity(findings []policy.Finding, severities ...policy.Verdict) (found []policy.Finding) {
	for start, end := 0, 0; start < len(findings); start = end + 1 {
		for end = start; end < len(findings) && slices.Contains(severities, findings[end].Severity); end++ {
		}
		if len(found) == 0 {
			found = findings[start:end:end]
		} else {
			found = append(found, findings[start:end]...)
		}
	}
	return found
}
