package report

import (
	"io"
	"os"
	"regexp"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/draingate/draingate/policy"
)

// Terminal writes reports as text. It colours and wraps them only for a real
// terminal, so that piped output can be searched.
type Terminal struct {
	audience Audience
	out      io.Writer
	// Width is the column to wrap at, or 0 for none.
	Width int
}

// Terminal writes to out for this audience.
func (a Audience) Terminal(out io.Writer) Terminal {
	const widest = 110 // longer lines are hard to read
	t := Terminal{audience: a, out: out}
	if file, ok := out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			t.Width = min(width, widest)
		}
	}
	return t
}

// Styles for terminal text. Print removes them where they cannot be shown.
var (
	Bold  = lipgloss.NewStyle().Bold(true)
	Faint = lipgloss.NewStyle().Faint(true)

	signs = map[policy.Verdict]string{
		policy.Note: "·", policy.Ready: "✓", policy.Risky: "!", policy.Wait: "…", policy.Unknown: "?", policy.Blocked: "✗",
	}
	colours = map[policy.Verdict]lipgloss.Style{
		policy.Note:    Faint,
		policy.Ready:   lipgloss.NewStyle().Foreground(lipgloss.Green),
		policy.Risky:   lipgloss.NewStyle().Foreground(lipgloss.Yellow),
		policy.Wait:    lipgloss.NewStyle().Foreground(lipgloss.Cyan),
		policy.Unknown: lipgloss.NewStyle().Foreground(lipgloss.Magenta),
		policy.Blocked: lipgloss.NewStyle().Foreground(lipgloss.Red),
	}
)

// Signed gives printable text a verdict's sign and colour.
func Signed(verdict policy.Verdict, text string) string {
	return colours[verdict].Render(signs[verdict] + " " + text)
}

// An Actions runner takes a line that starts with "::" as a command.
var runnerCommand = regexp.MustCompile(`(?m)^( *):(:)`)

// Print writes blocks of printable text, with a blank line between them.
func (t Terminal) Print(blocks ...string) error {
	text := Blocks(blocks...)
	if text == "" {
		return nil
	}
	_, err := lipgloss.Fprintln(t.out, runnerCommand.ReplaceAllString(text, "$1: $2"))
	return err
}

// Hang wraps a sentence after a label, keeping its later lines clear of the label.
func (t Terminal) Hang(label string, text policy.Text) string {
	const narrowest = 20
	line, indent := t.audience.Plain(text), lipgloss.Width(label)
	if line == "" {
		return ""
	}
	if t.Width > 0 {
		line = lipgloss.Wrap(line, max(t.Width-indent, narrowest), "")
	}
	return label + strings.ReplaceAll(line, "\n", "\n"+strings.Repeat(" ", indent))
}

// Columns aligns rows of printable text under a header, indented. It is empty when there are no rows.
func Columns(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	rows = append([][]string{each(header, func(title string) string { return Faint.Render(title) })}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	return strings.Join(each(rows, func(row []string) string {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString("  " + cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)))
		}
		return strings.TrimRight(line.String(), " ")
	}), "\n")
}
