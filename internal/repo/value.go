package repo

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/draingate/draingate/internal/yamlfile"
	"github.com/draingate/draingate/policy"
)

// value is a place in a YAML document. One that is not there has no node, and
// the line of the nearest key above it, which is where it would be written.
type value struct {
	file *file
	node *yaml.Node
	key  string
	line int
	// repeated is set when a key on the way here is written twice. Tools disagree on which one counts.
	repeated bool
}

// get follows a dotted key. A key that itself holds dots matches too.
func (v value) get(key string) value {
	found := value{file: v.file, key: strings.TrimPrefix(v.key+"."+key, "."), line: v.line, repeated: v.repeated}
	seen := map[string]bool{}
	for name, child := range v.fields {
		rest, below := strings.CutPrefix(key, name+".")
		if !below && name != key {
			continue
		}
		if below {
			child = child.get(rest)
		}
		if seen[name] || !found.set() {
			found = child
		}
		found.repeated = found.repeated || seen[name]
		seen[name] = true
	}
	return found
}

// spelt is get for one key, which may be written in camel case or with underscores.
func (v value) spelt(key string) value {
	for name := range v.fields {
		if spelling(name) == spelling(key) {
			return v.get(name)
		}
	}
	return v.get(key)
}

// children yields a mapping's values, or a list's items.
func (v value) children(yield func(value) bool) {
	for _, child := range v.fields {
		if !yield(child) {
			return
		}
	}
	slices.Values(v.items())(yield)
}

// fields yields a mapping's values by name.
func (v value) fields(yield func(string, value) bool) {
	for key, node := range yamlfile.Pairs(v.node) {
		if !yield(key.Value, value{v.file, node, strings.TrimPrefix(v.key+"."+key.Value, "."), key.Line, v.repeated}) {
			return
		}
	}
}

func (v value) items() []value {
	if v.node == nil || v.node.Kind != yaml.SequenceNode {
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = value{v.file, yamlfile.Resolve(node), v.key, node.Line, v.repeated}
	}
	return items
}

// all is get, taking every item of the lists on the way.
func (v value) all(key string) []value {
	var found []value
	for _, item := range v.items() {
		found = append(found, item.all(key)...)
	}
	for name, child := range v.fields {
		if rest, below := strings.CutPrefix(key, name+"."); below {
			found = append(found, child.all(rest)...)
		} else if name == key && child.set() {
			found = append(found, child)
		}
	}
	return found
}

func (v value) set() bool { return !yamlfile.IsNull(v.node) }

// or is the other value where this one is not there.
func (v value) or(other value) value {
	if !v.set() && other.set() {
		return other
	}
	return v
}

// text is a scalar as written, and "" for anything else.
func (v value) text() string {
	if !v.set() {
		return ""
	}
	return strings.TrimSpace(v.node.Value)
}

func (v value) number() int {
	n, _ := strconv.Atoi(v.text()) // 0 is every caller's default
	return n
}

// flag is nil unless the value is true or false.
func (v value) flag() *bool {
	flag := v.text() == "true" // in HCL, every literal is read as a string
	if !v.set() || !flag && v.text() != "false" && v.node.Decode(&flag) != nil {
		return nil
	}
	return &flag
}

func (v value) on() bool { return v.flag() != nil && *v.flag() }

func (v value) texts() []string {
	var texts []string
	for _, item := range v.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// canonical is the value without what means nothing: comments, quotes, layout and the order of keys.
func (v value) canonical() string {
	if !v.set() {
		return ""
	}
	var parts []string
	switch v.node.Kind {
	case yaml.MappingNode:
		for name, child := range v.fields {
			parts = append(parts, strconv.Quote(name)+":"+child.canonical())
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		return "[" + canonical(v.items()) + "]"
	}
	return strconv.Quote(v.node.Value)
}

func canonical(values []value) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = v.canonical()
	}
	return strings.Join(parts, ",")
}

func (v value) source() policy.Source {
	return policy.Source{File: v.file.path, Line: v.line, Key: v.key}
}

// setting reads a duration, in which a bare number counts in units; with unit
// 0, only 0 may be bare. It is not ok, and unset, when the value is no duration.
func (v value) setting(unit time.Duration) (s policy.Setting, ok bool) {
	s.Source = v.source()
	if !v.set() {
		return s, true
	}
	d, err := time.ParseDuration(v.text())
	if n, notBare := strconv.ParseFloat(v.text(), 64); notBare == nil && unit > 0 && math.Abs(n*float64(unit)) < math.MaxInt64 {
		d, err = time.Duration(n*float64(unit)), nil
	}
	if err != nil || v.repeated {
		return s, false
	}
	s.Value, s.Set, s.Comment = d, true, v.file.comment(v.line)
	return s, true
}

func (v value) selector() *metav1.LabelSelector {
	var s metav1.LabelSelector
	for label, wanted := range v.get("matchLabels").fields {
		metav1.AddLabelToSelector(&s, label, wanted.text())
	}
	for _, e := range v.get("matchExpressions").items() {
		s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: e.get("key").text(), Operator: metav1.LabelSelectorOperator(e.get("operator").text()), Values: e.get("values").texts(),
		})
	}
	if len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		return nil
	}
	return &s
}

// objects are a document and the Kubernetes objects within it, as in a List or in a chart's values.
func (v value) objects() []value {
	found := []value{v}
	var walk func(v value)
	walk = func(v value) {
		for child := range v.children {
			if child.get("apiVersion").set() && child.get("kind").set() && child.get("spec").set() {
				found = append(found, child)
			} else {
				walk(child)
			}
		}
	}
	walk(v)
	return found
}

// is reports whether the document is of a kind, in any version of an API group.
func (v value) is(group, kind string) bool {
	return v.get("kind").text() == kind && strings.HasPrefix(v.get("apiVersion").text(), group+"/")
}
