package report

import (
	"fmt"
	"net/url"
	"strings"
	"time"
)

// MaxBytes is the most that GitHub takes in a comment, or in a check's summary or text.
const MaxBytes = 65535

// The helpers in this file lay out Markdown that is already safe.

// Blocks joins the blocks that are not empty.
func Blocks(blocks ...string) string { return joinSome("\n\n", blocks...) }

func joinSome(separator string, parts ...string) string {
	kept := make([]string, 0, len(parts))
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// Table is empty when it has no rows.
func Table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	lines := []string{"| " + strings.Join(header, " | ") + " |", strings.Repeat("|---", len(header)) + "|"}
	for _, row := range rows {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
	}
	return strings.Join(lines, "\n")
}

// Bullets is a list of one-line items.
func Bullets(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "- " + strings.Join(items, "\n- ")
}

// Section puts a heading on a body, unless the body is empty.
func Section(heading, body string) string {
	if body == "" {
		return ""
	}
	return "#### " + heading + "\n\n" + body
}

// Fold hides a body, unless it is empty, behind a summary of our own words.
func Fold(summary, body string) string {
	if body == "" {
		return ""
	}
	return "<details><summary>" + summary + "</summary>\n\n" + body + "\n\n</details>"
}

var inDestination = strings.NewReplacer("(", "%28", ")", "%29", " ", "%20", "|", "%7C", "<", "%3C", ">", "%3E", `\`, "%5C", "`", "%60")

// Link is the bare label when the address is not a web address.
func Link(label, address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return label
	}
	return "[" + label + "](" + inDestination.Replace(parsed.String()) + ")"
}

// When writes a moment to the minute.
func When(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Ticking marks text that changes with the clock alone, which is no reason to edit a comment.
// It must not begin a line.
func Ticking(text string) string { return "<!--t-->" + text + "<!--/t-->" }

// firstOf renders up to limit items and counts the rest.
func firstOf[T any](items []T, limit int, render func(T) string) []string {
	var lines []string
	for _, item := range items[:min(limit, len(items))] {
		lines = append(lines, render(item))
	}
	if len(items) > limit {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-limit))
	}
	return lines
}
