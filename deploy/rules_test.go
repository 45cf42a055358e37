// Package deploy_test checks what needs no Helm. The chart is installed in test/e2e/install.
package deploy_test

import (
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/draingate/draingate/k8s"
	"github.com/draingate/draingate/policy/readiness"
)

func TestTheChartMayReadExactlyWhatIsJudged(t *testing.T) {
	text, err := os.ReadFile("rules.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var rules []rbacv1.PolicyRule
	if err := yaml.UnmarshalStrict(text, &rules); err != nil {
		t.Fatal(err)
	}
	var granted, needed []string
	for _, rule := range rules {
		if !slices.Equal(rule.Verbs, []string{"get", "list", "watch"}) || len(rule.APIGroups) != 1 || rule.NonResourceURLs != nil || rule.ResourceNames != nil {
			t.Fatalf("not a rule to read from one group: %+v", rule)
		}
		for _, resource := range rule.Resources {
			granted = append(granted, rule.APIGroups[0]+"/"+resource)
		}
	}
	for _, kind := range append(readiness.Kinds(), k8s.EventKind) {
		needed = append(needed, kind.Group+"/"+kind.Resource)
	}
	slices.Sort(granted)
	slices.Sort(needed)
	if diff := cmp.Diff(needed, granted); diff != "" {
		t.Errorf("rules.yaml (-needed +granted):\n%s", diff)
	}
}
