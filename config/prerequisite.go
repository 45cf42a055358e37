package config

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/draingate/draingate/internal/yamlfile"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/prerequisite"
)

// Prerequisite has the keys of one of tuppr's health checks, or a query.
type Prerequisite struct {
	Description   string                `json:"description,omitempty" jsonschema:"What it asks for, in a few words. Findings quote it."`
	APIVersion    string                `json:"apiVersion,omitempty" jsonschema:"The group and version of the objects, such as velero.io/v1."`
	Kind          string                `json:"kind,omitempty" jsonschema:"Their kind, such as Backup. Never Secret."`
	Namespace     string                `json:"namespace,omitempty" jsonschema:"Only the objects in this namespace."`
	Name          string                `json:"name,omitempty" jsonschema:"Only the object of this name, which must exist."`
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty" jsonschema:"Only the objects with these labels."`
	Expr          string                `json:"expr,omitempty" jsonschema:"A CEL expression over object and status, which must hold for every object."`
	PromQL        string                `json:"promql,omitempty" jsonschema:"A PromQL query that must return nothing. It takes no other key but description."`
	Timeout       time.Duration         `json:"timeout,omitempty" jsonschema:"Has no effect. It lets a tuppr health check be copied whole."`
}

func (p Prerequisite) check() cluster.Check {
	return cluster.Check{
		APIVersion: p.APIVersion, Kind: p.Kind, Namespace: p.Namespace, Name: p.Name, LabelSelector: p.LabelSelector,
		Expr: p.Expr, PromQL: p.PromQL,
	}
}

func (p Prerequisite) validate(f *yamlfile.Form, at string) {
	if p.Expr == "" && p.PromQL == "" {
		f.Require(false, at, "needs an expr or a promql")
	} else if mistake := prerequisite.Validate(p.check()); mistake != nil {
		f.Require(false, at+"."+mistake.Key, "%s", mistake.Problem)
	}
}

// Checks are the file's prerequisites, each with its line.
func (p Policy) Checks() []policy.Prerequisite {
	var all []policy.Prerequisite
	for i, entry := range p.Prerequisites {
		source := p.Source(fmt.Sprintf("prerequisites[%d]", i))
		all = append(all, policy.Prerequisite{Description: entry.Description, Check: entry.check(), Source: source})
	}
	return all
}
