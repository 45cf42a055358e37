package gate

import (
	"strings"
	"testing"
)

// Each body's verb and arguments, or "-" for no command.
var commandBodies = map[string]string{
	"/drain-check":                                  "|",
	"  /Drain-Check  HELP \r\n":                     "help|",
	"\u00a0/drain-check\u00a0override\tit is fine ": "override|it is fine",
	"Thanks!\n\n/drain-check history\nmore words":   "history|",
	"Thanks!\r\n  /drain-check history\r\nmore":     "history|",
	"/drain-check track\n/drain-check untrack":      "track|",
	"````\n```\n/drain-check\n````\n/drain-check x": "x|",
	"- scaled it\n/drain-check":                     "|",
	"/drain-check override `a` <b>\n---":            "override|`a` <b>",
	"<!-- note -->\n/drain-check":                   "|",
	"> asked\n\n/drain-check":                       "|",
	"/drain-checks":                                 "-",
	"run /drain-check":                              "-",
	"`/drain-check`":                                "-",
	"- /drain-check override listed":                "-",
	"# /drain-check":                                "-",
	"> /drain-check override quoted":                "-",
	"like so:\n\n    /drain-check override":         "-",
	"~~~\n/drain-check override never closed":       "-",
	"1. type\n   ```\n   /drain-check\n   ```":      "-",
	"<!--\n/drain-check override unseen\n-->":       "-",
	"see <!--\n/drain-check override unseen\n-->":   "-",
	"type `this:\n/drain-check override` there":     "-",
	"": "-",
}

func TestParseCommand(t *testing.T) {
	for body, want := range commandBodies {
		got := "-"
		if verb, args, found := ParseCommand(body); found {
			got = verb + "|" + args
		}
		if got != want {
			t.Errorf("%q: %q, want %q", body, got, want)
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	for body := range commandBodies {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if _, args, found := ParseCommand(body); found && (strings.Contains(args, "\n") || !strings.Contains(body, args)) {
			t.Errorf("%q has the arguments %q", body, args)
		}
		if _, _, found := ParseCommand("> " + strings.ReplaceAll(body, "\n", "\n> ")); found {
			t.Errorf("quoting %q gave a command", body)
		}
	})
}
