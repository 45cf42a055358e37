package repo

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/draingate/draingate/internal/yamlfile"
	"github.com/draingate/draingate/policy"
)

// file is one file's text. It is parsed only when something asks for its values.
type file struct {
	path, text string
	tooLarge   bool

	recent *recentFiles
	parsed *parsedText
	// These outlive the parsed text, being small.
	claimed []*layout
	problem *error
	patch   map[string]string
}

type parsedText struct {
	lines []string
	roots []*yaml.Node
	done  bool
}

// recentFiles are those that keep their parsed text, which can take a hundred times the room of the text itself.
type recentFiles struct {
	files []*file
	bytes int
}

func (f *file) held() *parsedText {
	if f.parsed == nil {
		r := f.recent
		for r.bytes += len(f.text); r.bytes > MaxFileBytes && len(r.files) > 0; r.files = r.files[1:] {
			r.bytes, r.files[0].parsed = r.bytes-len(r.files[0].text), nil
		}
		f.parsed, r.files = &parsedText{}, append(r.files, f)
	}
	return f.parsed
}

var (
	yamlPath     = regexp.MustCompile(`(?i)\.ya?ml(\.(j2|jinja2?|tpl|tmpl|tftpl))*$`)
	templatePath = regexp.MustCompile(`\.(j2|jinja2?|tpl|tmpl|tftpl)$`)
	hclPath      = regexp.MustCompile(`\.(tf|tfvars(\.json)?|tofu|hcl)$`)
	envPath      = regexp.MustCompile(`\.env$|(^|/)\.(envrc|env\.\w+)$`)

	templateStatement  = regexp.MustCompile(`#?\{%.*?%\}#?|%\{.*?\}|\{#.*?#\}|(?m)^[ \t]*\{\{.*\}\}[ \t]*$`)
	templateVariable   = regexp.MustCompile(`\{\{-?\s*(?:ENV\.)?(\w+)\s*-?\}\}`)
	templateExpression = regexp.MustCompile(`\{\{.*?\}\}|#\{.*?\}#`)
)

func newFile(path string, data []byte, recent *recentFiles) *file {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // replaces what it cannot decode
	return &file{path: path, text: strings.ReplaceAll(string(text), "\r\n", "\n"), tooLarge: len(data) > MaxFileBytes, recent: recent}
}

func (f *file) dir() string { return path.Dir(f.path) }

func (f *file) yaml() bool { return yamlPath.MatchString(f.path) }

// template reports whether the file is rendered before it is used, by Jinja, Terraform or Helm.
func (f *file) template() bool {
	return templatePath.MatchString(f.path) || strings.Contains("/"+f.path, "/templates/") && strings.Contains(f.text, "{{")
}

func (f *file) lines() []string {
	held := f.held()
	if held.lines == nil {
		held.lines = strings.Split(f.text, "\n")
	}
	return held.lines
}

// documents is empty when the file cannot be parsed. An HCL or env file is one document.
func (f *file) documents() []value {
	held := f.held()
	if !held.done {
		roots, err := f.parse()
		held.roots, held.done, f.problem = roots, true, &err
	}
	documents := make([]value, len(held.roots))
	for i, root := range held.roots {
		documents[i] = value{file: f, node: root, line: root.Line}
	}
	return documents
}

var errTooLarge = yamlfile.Problems{{Message: "the file is larger than 1 MiB"}}

func (f *file) parse() ([]*yaml.Node, error) {
	switch {
	case f.tooLarge:
		return nil, errTooLarge
	case hclPath.MatchString(f.path):
		return hclDocument(f)
	case envPath.MatchString(f.path):
		return envDocument(f)
	case f.template():
		plain := templateVariable.ReplaceAllString(templateStatement.ReplaceAllString(f.text, ""), "$$$1")
		return yamlfile.Parse([]byte(templateExpression.ReplaceAllString(plain, "templated")))
	}
	return yamlfile.Parse([]byte(f.text))
}

// inline parses a block of text that is itself YAML, such as a patch. Blank lines in front give it the file's line numbers.
func (v value) inline() (documents []value) {
	roots, _ := yamlfile.Parse([]byte(strings.Repeat("\n", v.node.Line) + v.node.Value)) // what is no YAML holds nothing
	for _, root := range roots {
		documents = append(documents, value{file: v.file, node: root, line: root.Line})
	}
	return documents
}

// all is value.all over every document.
func (f *file) all(key string) (found []value) {
	for _, doc := range f.documents() {
		found = append(found, doc.all(key)...)
	}
	return found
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
	return value{file: f, node: scalarNode(text, line), key: key, line: line}
}

func scalarNode(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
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
		Remedy:  "Fix the file. If it is not this cluster's, name the ones that are under `pins` in the policy file.",
	}
}

// broken returns the finding for a file that cannot be parsed, if this is one.
func (f *file) broken() []policy.Finding {
	if f.problem == nil {
		f.documents()
	}
	return f.findingFor(*f.problem)
}

func (f *file) findingFor(err error) []policy.Finding {
	problems, ok := errors.AsType[yamlfile.Problems](err)
	if !ok {
		return nil
	}
	return []policy.Finding{unreadable(policy.Source{File: f.path, Line: problems[0].Line}, policy.Quote(problems[0].Message))}
}
