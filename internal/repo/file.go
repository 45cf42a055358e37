package repo

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/draingate/draingate/internal/yamlfile"
	"github.com/draingate/draingate/policy"
)

// file is one file's text. It is parsed only when something asks for its values.
type file struct {
	path  string
	text  string
	lines func() []string
	parse func() ([]*yaml.Node, error)
}

var (
	yamlPath     = regexp.MustCompile(`(?i)\.ya?ml(\.(j2|jinja2?|tpl|tmpl))*$`)
	templatePath = regexp.MustCompile(`\.(j2|jinja2?|tpl|tmpl)$`)

	templateStatement  = regexp.MustCompile(`\{%.*?%\}|\{#.*?#\}|(?m)^[ \t]*\{\{.*\}\}[ \t]*$`)
	templateExpression = regexp.MustCompile(`\{\{.*?\}\}|#\{.*?\}#`)
)

func newFile(path string, data []byte) *file {
	f := &file{path: path}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // replaces what it cannot decode
	f.text = strings.ReplaceAll(string(text), "\r\n", "\n")
	f.lines = sync.OnceValue(func() []string { return strings.Split(f.text, "\n") })
	f.parse = sync.OnceValues(func() ([]*yaml.Node, error) {
		switch {
		case len(data) > MaxFileBytes:
			return yamlfile.Parse(data) // for its refusal, since the text may be cut short
		case f.template():
			plain := templateExpression.ReplaceAllString(templateStatement.ReplaceAllString(f.text, ""), "templated")
			return yamlfile.Parse([]byte(plain))
		}
		return yamlfile.Parse([]byte(f.text))
	})
	return f
}

func (f *file) dir() string { return path.Dir(f.path) }
func (f *file) yaml() bool  { return yamlPath.MatchString(f.path) }

// template reports whether the file is rendered before it is used, by Jinja or by Helm.
func (f *file) template() bool {
	return templatePath.MatchString(f.path) || strings.Contains("/"+f.path, "/templates/") && strings.Contains(f.text, "{{")
}

// documents is empty when the file cannot be parsed.
func (f *file) documents() []value {
	roots, _ := f.parse()
	documents := make([]value, len(roots))
	for i, root := range roots {
		documents[i] = value{file: f, node: root, line: root.Line}
	}
	return documents
}

// matches returns each line's first group, leaving out comments. The key is only a label.
func (f *file) matches(pattern *regexp.Regexp, key string) []value {
	var found []value
	for i, line := range f.lines() {
		if match := pattern.FindStringSubmatch(uncommented(line)); match != nil {
			found = append(found, f.scalar(match[1], key, i+1))
		}
	}
	return found
}

// scalar is a value that was found in the text, not by parsing.
func (f *file) scalar(text, key string, line int) value {
	return value{file: f, node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}, key: key, line: line}
}

var lineComment = regexp.MustCompile(`(?:^|\s)(?:#+(?:[^{]|$)|// ).*`)

func uncommented(line string) string {
	if !strings.ContainsAny(line, "#/") {
		return line
	}
	return lineComment.ReplaceAllString(line, "")
}

var toolDirective = regexp.MustCompile(`^(renovate|yaml-language-server|yamllint|shellcheck)\b`)

// comment is what a person wrote directly above a line and at its end.
func (f *file) comment(line int) string {
	lines := f.lines()
	if line < 1 || line > len(lines) {
		return ""
	}
	first := line - 1
	for first > 0 && strings.HasPrefix(strings.TrimSpace(lines[first-1]), "#") {
		first--
	}
	var words []string
	for _, text := range lines[first:line] {
		if said := strings.Trim(lineComment.FindString(text), "# \t"); !toolDirective.MatchString(said) {
			words = slices.AppendSeq(words, strings.FieldsSeq(said))
		}
	}
	return strings.Join(words, " ")
}

// unreadable is the finding for a file, or a value in it, on which the roll depends.
func unreadable(at policy.Source, why policy.Text) policy.Finding {
	return policy.Finding{
		Rule: FileUnreadable, Severity: policy.Unknown, Source: at,
		Message: policy.Say("%s decides the roll, and cannot be read: %s.", policy.Quote(at.File), why),
		Remedy:  "Mend the file. If it is not this cluster's, name the ones that are under `pins` in the policy file.",
	}
}

// broken returns the finding for a file that cannot be parsed, if this is one.
func (f *file) broken() []policy.Finding {
	_, err := f.parse()
	problems, ok := errors.AsType[yamlfile.Problems](err)
	if !ok {
		return nil
	}
	return []policy.Finding{unreadable(policy.Source{File: f.path, Line: problems[0].Line}, policy.Quote(problems[0].Message))}
}
