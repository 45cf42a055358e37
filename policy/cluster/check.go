package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Check is a question for the cluster: a CEL expression over the objects of a kind, or a PromQL query.
type Check struct {
	APIVersion    string                `json:"apiVersion,omitempty"`
	Kind          string                `json:"kind,omitempty"`
	Namespace     string                `json:"namespace,omitempty"`
	Name          string                `json:"name,omitempty"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	Expr          string                `json:"expr,omitempty"`
	PromQL        string                `json:"promql,omitempty"`
}

// Key is the same for checks that ask the same. Snapshot files hold it, so it must not change.
func (c Check) Key() string {
	text, _ := json.Marshal(c) // it holds only strings
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:16])
}

// Result is the answer to a Check. It holds names, and never a value of an object or a series.
type Result struct {
	// Failure says why there is no answer.
	Failure Failure `json:"failure,omitempty"`
	// Matched is set when some object was looked at, and Namespaced when it was in a namespace.
	Matched    bool `json:"matched,omitzero"`
	Namespaced bool `json:"namespaced,omitzero"`
	// Failing counts the objects for which the check does not hold, or the series. Names has the first few.
	Failing int      `json:"failing,omitzero"`
	Names   []string `json:"names,omitempty"`
	// Defect is set when the expression itself is at fault for those objects, so that no status could satisfy it.
	Defect Defect `json:"defect,omitempty"`
}

// Defect is a mistake in an expression that shows only on an object.
type Defect string

const (
	MissingKey Defect = "missing key"
	NotBoolean Defect = "not a boolean"
)

// The failures that only a Check has.
const (
	Invalid      Failure = "invalid"
	NotAllowed   Failure = "not allowed"
	NotServed    Failure = "not served"
	TooCostly    Failure = "too costly"
	Withheld     Failure = "withheld"
	NoPrometheus Failure = "no Prometheus"
)

// WithResults returns the snapshot with further results, which win over its own.
func (s *Snapshot) WithResults(results map[string]Result) *Snapshot {
	if len(results) == 0 {
		return s
	}
	with := *s
	with.Results = map[string]Result{}
	maps.Copy(with.Results, s.Results)
	maps.Copy(with.Results, results)
	return &with
}

// Passing reports whether another try may succeed with nothing changed.
func (f Failure) Passing() bool { return f == Unreachable || f == NotSynced || f == Stale }
