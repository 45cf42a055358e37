package web

import (
	"fmt"
	"html"
	"html/template"
	"regexp"
	"strings"

	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
	"github.com/draingate/draingate/policy/watch"
)

var functions = template.FuncMap{
	"text": text, "sentence": sentence, "when": report.When, "span": policy.Span, "count": policy.Count,
	"printable": report.Printable, "statement": report.Audience{}.Statement, "fix": fixOf,
	"row":     func(site string, p watch.Prediction) predictionRow { return predictionRow{p, site} },
	"percent": func(share float64) string { return fmt.Sprintf("%.2f%%", share) },
	"last":    func(probes []history.Probe) history.Probe { return probes[len(probes)-1] },
	"sign":    func(v policy.Verdict) string { return signs[v] },
	"pull": func(site, repository string, number int) template.HTML {
		label := html.EscapeString(fmt.Sprintf("%s#%d", repository, number))
		if !strings.HasPrefix(site, "http") {
			return template.HTML(label)
		}
		return template.HTML(`<a href="` + html.EscapeString(fmt.Sprintf("%s/%s/pull/%d", site, repository, number)) + `">` + label + `</a>`)
	},
}

type predictionRow struct {
	watch.Prediction
	GitHubURL string
}

// provedFix is a fix with each edit's diff or command.
type provedFix struct {
	Outcome policy.Text
	Edits   []edit
}

type edit struct {
	policy.Edit
	Lines []diffLine
}

type diffLine struct{ Class, Text string }

func fixOf(fix *policy.Fix) provedFix {
	proved := provedFix{Outcome: report.FixOutcome(*fix)}
	for i, plain := range (report.Audience{}).PlainFix(*fix).Edits {
		e := edit{Edit: plain}
		e.Reason = fix.Edits[i].Reason // with its names still marked
		for line := range strings.Lines(e.Diff) {
			if !strings.HasPrefix(line, "--- ") && !strings.HasPrefix(line, "+++ ") && !strings.HasPrefix(line, "@@") {
				e.Lines = append(e.Lines, diffLine{map[byte]string{'+': "ready", '-': "blocked"}[line[0]], strings.TrimRight(line, "\r\n")})
			}
		}
		proved.Edits = append(proved.Edits, e)
	}
	return proved
}

// sentence capitalises a phrase, unless it begins with a name.
func sentence(t policy.Text) policy.Text {
	if t != "" && 'a' <= t[0] && t[0] <= 'z' {
		return policy.Text(strings.ToUpper(string(t[:1]))) + t[1:]
	}
	return t
}

var codeSpan = regexp.MustCompile("`([^`]*)`")

// text escapes all of a sentence, then sets its names and its own `code` spans as code.
func text(t policy.Text) template.HTML {
	inert := func(outside string) string { return strings.ReplaceAll(outside, "`", "&#96;") }
	escaped := policy.Text(html.EscapeString(report.Printable(string(t))))
	line := escaped.Render(func(name string) string { return "<code>" + inert(name) + "</code>" }, inert)
	return template.HTML(codeSpan.ReplaceAllString(line, "<code>$1</code>"))
}

// signs tell verdicts apart without colour.
var signs = map[policy.Verdict]string{
	policy.Note: "–", policy.Ready: "✓", policy.Risky: "!", policy.Wait: "…", policy.Unknown: "?", policy.Blocked: "✕",
}
