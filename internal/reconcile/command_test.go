package reconcile

import (
	"strings"
	"testing"

	"github.com/draingate/draingate/internal/gh"
)

// Each body's verb and arguments, or "-" for no command.
var commandBodies = map[string]string{
	"/drain-check":                                  "|",
	"  /Drain-Check  HELP \r\n":                     "help|",
	"\u00a0/drain-check\u00a0override\tit is fine ": "override|it is fine",
	"Thanks!\n\n/drain-check history\nmore words":   "history|",
	"/drain-check track\n/drain-check untrack":      "track|",
	"````\n```\n/drain-check\n````\n/drain-check x": "x|",
	"/drain-checks":                                 "-",
	"run /drain-check":                              "-",
	"`/drain-check`":                                "-",
	"> /drain-check override quoted":                "-",
	"like so:\n\n    /drain-check override":         "-",
	"~~~\n/drain-check override never closed":       "-",
	"<!--\n/drain-check override unseen\n-->":       "-",
	"<!-- note -->\n/drain-check":                   "|",
	"":                                              "-",
}

func TestParseCommand(t *testing.T) {
	for body, want := range commandBodies {
		got := "-"
		if c, found := parseCommand(gh.Comment{Body: body}); found {
			got = c.verb + "|" + c.args
		}
		if got != want {
			t.Errorf("%q: %q, want %q", body, got, want)
		}
	}
	if _, found := parseCommand(gh.Comment{Body: "/drain-check", Mine: true}); found {
		t.Error("the App obeyed itself")
	}
}

func FuzzParseCommand(f *testing.F) {
	for body := range commandBodies {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if c, found := parseCommand(gh.Comment{Body: body}); found && (strings.Contains(c.args, "\n") || !strings.Contains(body, c.args)) {
			t.Errorf("%q has the arguments %q", body, c.args)
		}
		if _, found := parseCommand(gh.Comment{Body: "> " + strings.ReplaceAll(body, "\n", "\n> ")}); found {
			t.Errorf("quoting %q gave a command", body)
		}
	})
}
