package k8s

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"runtime"

	"github.com/go-json-experiment/json/jsontext"
	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/draingate/draingate/internal/yamlfile"
)

// A parsed YAML document takes some fifty times its size in memory, so a long
// list is cut between its items, and the parts are turned into JSON side by side.
const yamlPartBytes = 512 << 10

// yamlPart is a mapping with some of a document's keys, or some of its items.
type yamlPart struct {
	text         []byte
	linesBefore  int
	endsDocument bool

	converted chan struct{}
	json      []byte
	err       error
}

func readYAML(in *limitedReader, dump *dump) error {
	var pending []*yamlPart
	drainTo := func(n int) error {
		for ; len(pending) > n; pending = pending[1:] {
			if err := pending[0].addTo(dump); err != nil {
				return err
			}
		}
		return nil
	}
	err := splitYAML(in, func(part *yamlPart) error {
		in.nextObject()
		part.converted = make(chan struct{})
		go part.convert()
		pending = append(pending, part)
		return drainTo(min(runtime.GOMAXPROCS(0), 4))
	})
	if err != nil {
		return err
	}
	return drainTo(0)
}

func (p *yamlPart) convert() {
	defer close(p.converted)
	if aliasesExplode(p.text) {
		p.err = fmt.Errorf("with its YAML aliases written out, %w", errObjectTooLarge)
		return
	}
	if p.json, p.err = yaml.YAMLToJSONStrict(p.text); p.err != nil {
		// Once more in its place, so that the error counts lines from the start of the file.
		_, err := yaml.YAMLToJSONStrict(append(bytes.Repeat([]byte("\n"), p.linesBefore), p.text...))
		p.err = fmt.Errorf("neither JSON nor valid YAML: %.300w", cmp.Or(err, p.err))
	}
}

var anchor = regexp.MustCompile(`&[\w-]+[^!-~]`)

// aliasesExplode measures in bytes. The parser limits only the number of aliased values.
func aliasesExplode(text []byte) bool {
	var root yamlnode.Node
	if !anchor.Match(text) || yamlnode.Unmarshal(text, &root) != nil { // conversion reports what does not parse
		return false
	}
	size := 0
	for next := []*yamlnode.Node{&root}; len(next) > 0 && size <= MaxObjectBytes; {
		node := yamlfile.Resolve(next[len(next)-1])
		next = append(next[:len(next)-1], node.Content...)
		size += len(node.Value) + 2*len(node.Content)
	}
	return size > MaxObjectBytes
}

func (p *yamlPart) addTo(dump *dump) error {
	if <-p.converted; p.err != nil {
		return p.err
	}
	if err := dump.readPart(jsontext.NewDecoder(bytes.NewBuffer(p.json), lenient)); err != nil {
		return describeSyntax(err)
	}
	if p.endsDocument {
		return dump.endDocument()
	}
	return nil
}

// splitYAML goes by indentation alone. A cut in the wrong place leaves a quote
// or bracket open, which the parser then refuses.
func splitYAML(in io.Reader, emit func(*yamlPart) error) error {
	var (
		part       = &yamlPart{}
		versioned  bool // the document has had its apiVersion
		inItems    bool
		itemIndent int
	)
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 2*MaxObjectBytes)
	for number := 0; lines.Scan(); number++ {
		line := lines.Bytes()
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)

		var next *yamlPart
		switch {
		case len(content) == 0 || content[0] == '#':
		case indent == 0 && (startsWith(line, "---") || startsWith(line, "...")):
			part.endsDocument, next = true, &yamlPart{linesBefore: number}
			line, inItems, versioned = bytes.TrimSpace(line[3:]), false, false
		case inItems && startsWith(content, "-") && (itemIndent < 0 || indent == itemIndent):
			if itemIndent >= 0 && len(part.text) >= yamlPartBytes {
				next = &yamlPart{text: []byte("items:\n"), linesBefore: number - 1}
			}
			itemIndent = indent
		case indent == 0 && !startsWith(line, "-"):
			key, _, _ := bytes.Cut(line, []byte(":"))
			if string(key) == "apiVersion" {
				if versioned { // `kubectl get -o yaml >>` writes no separator
					part.endsDocument, next = true, &yamlPart{linesBefore: number}
				}
				versioned = true
			}
			inItems, itemIndent = string(key) == "items", -1
		}
		if next != nil {
			if err := emit(part); err != nil {
				return err
			}
			part = next
		}
		part.text = append(append(part.text, line...), '\n')
	}
	if err := lines.Err(); err != nil {
		return err
	}
	part.endsDocument = true
	return emit(part)
}

// startsWith reports whether the line's first word is the indicator.
func startsWith(line []byte, indicator string) bool {
	rest, found := bytes.CutPrefix(line, []byte(indicator))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}
