// Package manifest reads the Kubernetes objects that a repository declares, through Kustomize and Flux. It says
// what a change does to the live objects, and writes a fix's edits into the files that hold them.
package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"weak"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/draingate/draingate/internal/yamlfile"
)

// file is a YAML file. Its documents are parsed one by one, and only when they may be wanted.
type file struct {
	path, text string
	documents  []*document
}

type document struct {
	path, text string
	// index is its place in the file, and offset the number of lines before it.
	index, offset int
	// parsed may be collected at any time, since nodes take up to a hundred times the room of their text.
	parsed weak.Pointer[yaml.Node]
}

var (
	separator = regexp.MustCompile(`(?m)^---(?:\s|$)`)
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func newFile(path string, data []byte) *file {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // replaces what it cannot decode
	f := &file{path: path, text: lineEnds.Replace(string(text))}
	start, offset := 0, 0
	for _, at := range append(separator.FindAllStringIndex(f.text, -1), []int{len(f.text)}) {
		d := &document{path: path, text: f.text[start:at[0]], index: len(f.documents), offset: offset}
		f.documents, start, offset = append(f.documents, d), at[0], offset+strings.Count(d.text, "\n")
	}
	return f
}

// parse gives nil for a document that holds only comments. Lines count from the start of the file.
func (d *document) parse() (*yaml.Node, error) {
	if root := d.parsed.Value(); root != nil {
		return root, nil
	}
	if d.index == 0 && strings.HasPrefix(d.text, "%") { // a directive belongs to the document after it
		return nil, nil
	}
	roots, err := yamlfile.Parse([]byte(d.text))
	if problems, ok := errors.AsType[yamlfile.Problems](err); ok {
		return nil, fmt.Errorf("%s: line %d: %s", d.path, d.offset+max(1, problems[0].Line), problems[0].Message)
	}
	if len(roots) == 0 {
		return nil, err
	}
	if len(roots) > 1 {
		return nil, fmt.Errorf("%s: line %d: a second document must start with `---` on a line of its own", d.path, d.offset+roots[1].Line)
	}
	shift(roots[0], d.offset)
	d.parsed = weak.Make(roots[0])
	return roots[0], nil
}

func shift(n *yaml.Node, lines int) {
	n.Line += lines
	for _, child := range n.Content {
		shift(child, lines)
	}
}

// root is nil unless the document parses.
func (d *document) root() *yaml.Node {
	root, _ := d.parse()
	return root
}

func (d *document) line() int {
	if root := d.root(); root != nil {
		return root.Line
	}
	return d.offset + 1
}

// json reads the document as kubectl does, for which `no` is false.
func (d *document) json() ([]byte, error) {
	if _, err := d.parse(); err != nil { // which has checked its limits
		return nil, err
	}
	raw, err := k8syaml.YAMLToJSON([]byte(d.text))
	if err != nil {
		return nil, fmt.Errorf("%s: line %d: this is not plain YAML; if it is a template, render it first", d.path, d.line())
	}
	return raw, nil
}

func (d *document) get(path ...string) string { return scalar(lookup(d.root(), path...)) }

func (d *document) group() string { return groupOf(d.get("apiVersion")) }

func groupOf(apiVersion string) string {
	if group, _, grouped := strings.Cut(apiVersion, "/"); grouped {
		return group
	}
	return ""
}

// lookup follows keys, aliases and merges. It gives nil for what is not there.
func lookup(n *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	for key, value := range yamlfile.Pairs(n) {
		if key.Value == path[0] {
			return lookup(value, path[1:]...)
		}
	}
	return nil
}

func scalar(n *yaml.Node) string {
	if yamlfile.IsNull(n) {
		return ""
	}
	return n.Value
}

// containing returns the document that holds a line.
func (f *file) containing(line int) *document {
	found := f.documents[0]
	for _, d := range f.documents {
		if d.offset < line {
			found = d
		}
	}
	return found
}
