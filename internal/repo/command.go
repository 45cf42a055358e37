package repo

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/readiness"
)

// command is one line of a script, with its continuations joined.
type command struct {
	file *file
	line int
	text string
}

// starts say how each roller is started from a script.
var starts = map[policy.Roller]marker{
	policy.KSail:    mark(`ksail.*\scluster\s+update\b`, "update"),
	policy.Talosctl: mark(`\b(talosctl|topf|talhelper)\b.*\supgrade(\s|$)`, "upgrade"),
	policy.Kubectl:  mark(`\bkubectl\b.*\sdrain\s`, "drain"),
}

var (
	onlyPrints = regexp.MustCompile(`^\s*(echo|printf|(- )?(name|desc|description|summary):)\s|--dry-run`)
	quoted     = regexp.MustCompile(`(-c +|- |cmd: )?("[^"]*"|'[^']*')`)
)

func (c command) runs(roller policy.Roller) bool {
	start := starts[roller]
	if !start.in(c.text) || onlyPrints.MatchString(c.text) {
		return false
	}
	// A quoted sentence is a message, unless it is handed to a shell or a task runner.
	return start.in(quoted.ReplaceAllStringFunc(c.text, func(text string) string {
		if strings.ContainsAny(text[:1], `"'`) && strings.Contains(text, " ") {
			return `""`
		}
		return text
	}))
}

// commandsIn splits a script that begins on a line of a file. It keeps the commands that name a roller or another script.
func commandsIn(f *file, firstLine int, script string) []command {
	var commands []command
	lines := strings.Split(script, "\n")
	for i := 0; i < len(lines); i++ {
		start := i
		var text strings.Builder
		for ; i < len(lines)-1 && strings.HasSuffix(lines[i], `\`); i++ {
			text.WriteString(strings.TrimSuffix(lines[i], `\`))
		}
		text.WriteString(lines[i])
		if containsAny(text.String(), "ksail", "talosctl", "topf", "talhelper", "kubectl", ".sh", ".bash") {
			commands = append(commands, command{f, firstLine + start, uncommented(text.String())})
		}
	}
	return commands
}

func commandsOf(run value) []command {
	if !run.set() {
		return nil
	}
	if run.node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return commandsIn(run.file, run.node.Line+1, run.node.Value)
	}
	return commandsIn(run.file, run.node.Line, run.node.Value)
}

var expression = regexp.MustCompile(`\$\{\{\s*(.*?)\s*\}\}`)

func (c command) words() []string {
	return strings.FieldsFunc(expression.ReplaceAllString(c.text, "$${$1}"), func(r rune) bool { return strings.ContainsRune(" \t\"'=;", r) })
}

// flag returns the word after a flag, which is unset when the command has no such flag.
func (c command) flag(name string) value {
	words := c.words()
	i := slices.Index(words, name)
	if i < 0 {
		return value{file: c.file, key: name, line: c.line}
	}
	line := c.line
	if ahead := slices.IndexFunc(c.file.lines()[min(line, len(c.file.lines()))-1:], func(l string) bool { return strings.Contains(l, name) }); ahead > 0 {
		line += ahead
	}
	return c.file.scalar(append(words, "")[i+1], name, line)
}

// toggle reads a flag that takes true or false, or nothing. It is nil when the command has no such flag.
func (c command) toggle(name string) *bool {
	if !c.flag(name).set() {
		return nil
	}
	on, err := strconv.ParseBool(c.flag(name).text())
	return new(on || err != nil)
}

// applyTo puts the command's flags over the pin's own settings. They may use the scope's variables.
func (c command) applyTo(p *Pin, in *scope) {
	timeout := c.flag("--drain-timeout")
	switch drain := &p.Plan.Drain; p.Plan.Roller {
	case policy.KSail:
		drain.DisableEviction = c.toggle("--force-drain")
	case policy.Talosctl:
		drain.Enabled = c.toggle("--drain")
		if legacy := c.toggle("--legacy"); legacy != nil && *legacy {
			p.Plan.Mode = policy.OnNode
		}
	case policy.Kubectl:
		timeout = c.flag("--timeout")
		given := func(name string) *bool { return new(c.toggle(name) != nil && *c.toggle(name)) }
		drain.Force, drain.IgnoreDaemonSets = given("--force"), given("--ignore-daemonsets")
		drain.DeleteEmptyDir, drain.DisableEviction = given("--delete-emptydir-data"), given("--disable-eviction")
		if !timeout.set() { // kubectl's own default is no limit
			timeout = c.file.scalar("0", timeout.key, c.line)
		}
	}
	if timeout.set() {
		overridden := p.Plan.DrainTimeout.Source
		p.findings = slices.DeleteFunc(p.findings, func(f policy.Finding) bool { return f.Source == overridden })
		if given := in.resolve(timeout); !strings.ContainsAny(given.text(), "${") {
			p.Plan.DrainTimeout = p.timeout(given, 0)
			return
		}
		p.Plan.DrainTimeout = policy.Setting{Source: timeout.source()}
		p.findings = append(p.findings, policy.Finding{
			Rule: readiness.DrainTimeoutInvalid, Severity: policy.Unknown, Source: timeout.source(),
			Message: policy.Say("%s passes a drain timeout that is set only when it runs.", policy.Quote(c.file.path)),
			Remedy:  "State the value as `timeouts.drain` in the policy file.",
		})
	} else if p.Plan.DrainTimeout.Source.File == "" {
		p.Plan.DrainTimeout.Source = timeout.source()
	}
}

// scope is the variables that a step can see: one mapping of them, and those around it.
type scope struct {
	outer *scope
	// prefix is "inputs." for inputs, and empty for the environment.
	prefix  string
	mapping value
}

func (s *scope) with(prefix string, mapping value) *scope {
	if !mapping.set() {
		return s
	}
	return &scope{s, prefix, mapping}
}

var scopeReference = regexp.MustCompile(`^\$\{*\s*(?:env\.)?([\w.-]+)\s*\}*$`)

// resolve follows $NAME, ${{ env.NAME }} and ${{ inputs.name }} as far as the workflow sets them.
func (s *scope) resolve(v value) value {
	match := scopeReference.FindStringSubmatch(v.text())
	for ; match != nil && s != nil; s = s.outer {
		if name, ok := strings.CutPrefix(match[1], s.prefix); ok {
			// A declared input stands for its default.
			if given := s.mapping.get(name + ".default").or(s.mapping.get(name)); given.text() != "" {
				return s.outer.resolve(given)
			}
		}
	}
	return v
}
