package manifest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/draingate/draingate/internal/manifest"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/fix"
	"github.com/draingate/draingate/policy/readiness"
	"github.com/draingate/draingate/test/memoryrepo"
	small "github.com/draingate/draingate/test/smallcluster"
)

func mend(t *testing.T, live *cluster.Snapshot, checkout files) (*policy.Fix, files) {
	t.Helper()
	in := policy.Inputs{Snapshot: live}
	request := manifest.Request{
		Reader: repo.Reader{Source: memoryrepo.Source{"head": checkout}}, Head: "head", Roll: fix.Resumes, Inputs: in, Assessment: readiness.Assess(in),
	}
	proved, edited, err := request.Place(t.Context(), request.Search())
	if err != nil || proved == nil {
		t.Fatalf("no fix: %v", err)
	}
	written := files{}
	for name, content := range edited {
		written[name] = string(content)
	}
	return proved, written
}

func TestEditsGoWhereTheValueIsDecided(t *testing.T) {
	base := files{
		"web/deploy.yaml": deployment("", 2), "web/pdb.yaml": budget("", "maxUnavailable: 0"),
		"web/kustomization.yaml": "resources: [deploy.yaml, pdb.yaml]\n",
	}
	const overlay, name = "namespace: shop\nresources: [../web]\n", "prod/kustomization.yaml"
	opened := files{"web/pdb.yaml": budget("", "maxUnavailable: 1")}
	both := func(replicas any, terms string) files {
		return files{"all.yaml": "# ours\n---\n" + deployment("shop", replicas) + "---\n" + budget("shop", terms)}
	}
	sized := func(namespace, count string) string {
		return "namespace: " + namespace + "\nresources: [../web]\nreplicas: [{name: web, count: " + count + "}]\n"
	}
	listed := func(replicas int, terms string) files {
		item := func(object string) string {
			return "- " + strings.ReplaceAll(strings.TrimSpace(object), "\n", "\n  ") + "\n"
		}
		return files{"all.yaml": "apiVersion: v1\nkind: List\nitems:\n" + item(deployment("shop", replicas)) + item(budget("shop", terms))}
	}
	const claim = "      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]\n"
	for test, c := range map[string]struct{ checkout, want files }{
		"one file": {both("2 # two", "maxUnavailable: 0%"), both("3 # two", "maxUnavailable: 1")},
		"the base": {with(base, files{name: overlay}), with(opened, files{"web/deploy.yaml": deployment("", 3)})},
		"a patch": {
			with(base, files{name: overlay + "patches: [{path: size.yaml}]\n", "prod/size.yaml": scaled(2)}),
			with(opened, files{"prod/size.yaml": scaled(3)}),
		},
		"Kustomize's replicas": {
			with(base, files{name: overlay + "replicas: [{name: web, count: 2}]\n"}),
			with(opened, files{name: overlay + "replicas: [{name: web, count: 3}]\n"}),
		},
		"a List": {listed(2, "maxUnavailable: 0"), listed(3, "maxUnavailable: 1")},
		"not a budget that another overlay would get without a spare": {
			with(base, files{name: sized("shop", "2"), "staging/kustomization.yaml": sized("shop", "1")}), files{name: sized("shop", "3")},
		},
		"nor one that another namespace would": {
			with(base, files{name: sized("shop", "2"), "blog/kustomization.yaml": sized("blog", "2")}), files{name: sized("shop", "3")},
		},
		"a base whose overlays all get the spare": {
			with(base, files{name: overlay, "blog/kustomization.yaml": "namespace: blog\nresources: [../web]\n"}),
			with(opened, files{"web/deploy.yaml": deployment("", 3)}),
		},
		"not replicas where the file has gained a claim": {
			files{"all.yaml": deployment("shop", 2) + claim + "---\n" + budget("shop", "maxUnavailable: 0")}, files{},
		},
		"not a budget whose file has the other key": {both(2, "minAvailable: 2"), both(3, "minAvailable: 2")},
		"more than enough already":                  {both(5, "maxUnavailable: 0"), both(5, "maxUnavailable: 1")},
		"not the budget without its pod":            {both("${REPLICAS}", "maxUnavailable: 0"), files{}},
	} {
		t.Run(test, func(t *testing.T) {
			live := small.New(t, small.Workload{Name: "web", Nodes: "w1 w2"}, small.Budget("web", "maxUnavailable: 0"))
			proved, written := mend(t, live, c.checkout)
			if diff := cmp.Diff(c.want, written); diff != "" {
				t.Fatal(diff)
			}
			for _, s := range proved.Suggestions {
				if strings.Contains(s.Text, "maxUnavailable") {
					t.Errorf("one click would open the budget by itself: %+v", s)
				}
			}
			if _, again := mend(t, live, with(c.checkout, written)); len(again) > 0 {
				t.Errorf("a second run wrote %v", again)
			}
		})
	}
}

func TestOnlyTheOneKeyOfAListIsWritten(t *testing.T) {
	const spread = `      topologySpreadConstraints:
        - maxSkew: 1 # even
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
`
	live := small.New(t, small.Budget("web", "maxUnavailable: 1"), small.Workload{Name: "web", Nodes: "w1 w1 w2 w2 w3 w3",
		Pod: "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, " +
			"labelSelector: {matchLabels: {app: web}}}]"})
	proved, written := mend(t, live, files{"web.yaml": deployment("shop", 6) + spread})
	want := deployment("shop", 6) + strings.Replace(spread, "even\n", "even\n          nodeTaintsPolicy: Honor\n", 1)
	if diff := cmp.Diff(want, written["web.yaml"]); diff != "" || proved.Edits[0].Line != 17 {
		t.Errorf("line %d: %s", proved.Edits[0].Line, diff)
	}
	if s := proved.Suggestions[0]; s.StartLine != 16 || s.Line != 16 || s.Text != "        - maxSkew: 1 # even\n          nodeTaintsPolicy: Honor" {
		t.Errorf("the suggestion is %+v", s)
	}
}
