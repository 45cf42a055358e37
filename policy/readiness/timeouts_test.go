package readiness_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

func set(d time.Duration) policy.Setting { return policy.Setting{Value: d, Set: true} }

func rules(a policy.Assessment) (found []policy.Rule) {
	for _, f := range a.Findings {
		found = append(found, f.Rule)
	}
	return found
}

func TestTheIncident(t *testing.T) {
	s := recordedSite(t, "operators/incident")
	before := s.assess()
	if before.Verdict != policy.Risky || !slices.Equal(rules(before), []policy.Rule{"grace-outlives-drain", "rebuild-outpaced"}) {
		t.Fatal(describe(before))
	}
	for _, want := range []string{"1800 s + 10 min = 40m", "52 GiB", "assumed", "storageHealthTimeout"} {
		if !strings.Contains(describe(before), want) {
			t.Errorf("no %q in:\n%s", want, describe(before))
		}
	}

	if pods := before.Findings[0].Pods; !slices.Equal(pods, []string{"shop/orders-1", "shop/orders-2", "shop/orders-3"}) {
		t.Errorf("the slow pods are %v", pods)
	}

	s.Experience.Evicted = before.Findings[1:]
	if a := s.assess(); a.Verdict != policy.Blocked || firstStall(a) != "worker-3" {
		t.Errorf("a risk that has come true must block:\n%s", describe(a))
	}
	s.Plan.DrainTimeout = set(30 * time.Minute)
	if a := s.assess(); a.Verdict != policy.Risky || len(a.Findings) != 2 {
		t.Errorf("30m is new, and still not above 1800 s:\n%s", describe(a))
	}
	s.Plan.DrainTimeout, s.Plan.StorageWait = set(40*time.Minute), set(40*time.Minute)
	if a := s.assess(); len(a.Findings) > 0 {
		t.Errorf("both mends are in:\n%s", describe(a))
	}
}

func TestTimeoutChain(t *testing.T) {
	timeout := func(roller policy.Roller, mode policy.Mode, value policy.Setting) func(*site) {
		return func(s *site) { s.Plan = policy.Plan{Roller: roller, Mode: mode, DrainTimeout: value} }
	}
	pod := func(spec string, patches ...string) func(*site) {
		return func(s *site) { s.deployment("web", "w1", spec, patches...) }
	}
	groups := func(s *site) {
		for priority := range int32(6) {
			s.Plan.Shutdown.Groups = append(s.Plan.Shutdown.Groups, policy.ShutdownGroup{Priority: priority * 1000, Grace: set(100 * time.Second)})
		}
	}
	logind := func(file string, d time.Duration) policy.Setting {
		return policy.Setting{Value: d, Set: true, Source: policy.Source{File: "logind.conf.d/" + file}}
	}
	const invalid, mismatch, cutShort = "note drain-timeout-invalid", "note shutdown-timeout-mismatch", "note node-shutdown-cut-short"
	run(t, newSite, map[string]scenario{
		"grace just below the timeout": {pod("{terminationGracePeriodSeconds: 599}"), "ready", ""},
		"grace at the timeout":         {pod("{terminationGracePeriodSeconds: 600}"), "risky grace-outlives-drain", "600 s + 10 min = 20m"},
		"grace of a pod that stays":    {func(s *site) { s.daemonSet("agent", "w1", "{terminationGracePeriodSeconds: 900}") }, "ready", ""},
		"a measured hand-off counts": {func(s *site) {
			pod("{terminationGracePeriodSeconds: 300}")(s)
			s.Experience.HandOff = 12 * time.Minute
		}, "risky grace-outlives-drain", "300 s + 12 min = 17m"},
		"accepting one workload hides no other": {func(s *site) {
			s.deployment("db", "w1", "{terminationGracePeriodSeconds: 1800}")
			pod("{terminationGracePeriodSeconds: 700}")(s)
			s.Exceptions.Accepted = []policy.Exception{{Rule: "grace-outlives-drain", Object: "shop/db"}}
		}, "risky grace-outlives-drain", "shop/web may take 700 s"},
		"the roll fits the queue": {func(s *site) { s.Plan.QueueTimeout = set(time.Hour) }, "ready", ""},
		"a stuck drain does not": {func(s *site) {
			s.Plan.DrainTimeout, s.Plan.QueueTimeout = set(55*time.Minute), set(time.Hour)
		}, "risky roll-outlives-queue", "takes 55m to fail, which on the last node is 1h3m"},
		"a measured roll does not fit the job": {func(s *site) {
			s.Plan.JobTimeout, s.Experience.Restart = set(30*time.Minute), 10*time.Minute
		}, "risky roll-outlives-queue", "should take 33m"},
		"KSail's 0":   {timeout(policy.KSail, "", set(0)), invalid, "gets 10m"},
		"kubectl's 0": {timeout(policy.Kubectl, "", set(0)), invalid, "never fails"},
		"RKE1's 0":    {timeout(policy.Rancher, "", set(0)), "blocked drain-timeout-invalid", "1 to 10800"},
		"Rancher's remedy is in seconds": {func(s *site) {
			pod("{terminationGracePeriodSeconds: 1800}")(s)
			s.Plan.Roller = policy.Rancher
		}, "risky grace-outlives-drain", "to 2400,"},
		"and within its range": {func(s *site) {
			pod("{terminationGracePeriodSeconds: 18000}")(s)
			s.Plan.Roller = policy.Rancher
		}, "risky grace-outlives-drain", "at most 3h"},
		"no queue waits for a controller": {func(s *site) { s.Plan = policy.Plan{Roller: policy.Tuppr, QueueTimeout: set(5 * time.Minute)} }, "ready", ""},
		"RKE1's most":                     {timeout(policy.Rancher, "", set(10800*time.Second)), "ready", ""},
		"more than that":                  {timeout(policy.Rancher, "", set(10801*time.Second)), "blocked drain-timeout-invalid", "unset it is 120"},
		"RKE2's 0":                        {timeout(policy.Rancher, policy.Provisioning, set(0)), invalid, "gets 10m"},
		"a Plan with no timeout":          {timeout(policy.SystemUpgradeController, "", policy.Setting{}), invalid, "gets 15m"},
		"a Plan with a bare number":       {timeout(policy.SystemUpgradeController, "", set(600)), "blocked drain-timeout-invalid", "nanoseconds"},
		"a flag above the grace":          {pod("{containers: [{args: [--graceful-shutdown-timeout=5m]}]}"), mismatch, "killed when"},
		"a flag far below the grace":      {pod("{terminationGracePeriodSeconds: 300, containers: [{args: [--graceful-shutdown-timeout, 30s]}]}"), mismatch, "gives up"},
		"a preStop sleep counts":          {pod("{containers: [{args: [--shutdown-timeout=25], lifecycle: {preStop: {exec: {command: [sh, -c, sleep 10]}}}}]}"), mismatch, "sleep of 10s"},
		"a Crossplane provider":           {pod("{terminationGracePeriodSeconds: 300}", labels("pkg.crossplane.io/provider: provider-opentofu")), mismatch, "after 30s"},
		"a lone critical controller":      {pod("{priority: 2000000000}"), "note slow-failover", "about 5m55s"},
		"on older Kubernetes": {func(s *site) {
			pod("{priority: 2000000000}")(s)
			s.edit(cluster.Nodes.Kind, "", "{status: {nodeInfo: {kubeletVersion: v1.31.2}}}")
		}, "note slow-failover", "about 5m45s"},
		"a later logind drop-in": {func(s *site) {
			groups(s)
			s.Plan.Shutdown.InhibitDelays = []policy.Setting{logind("unattended.conf", 30*time.Second), logind("50-long.conf", 10*time.Minute)}
		}, cutShort, "no graceful shutdown"},
		"groups longer than their pods' grace": {func(s *site) { groups(s); pod("{}")(s) }, cutShort, "promised 100 s and can use 30 s"},
		"a daemon that asks for more": {func(s *site) {
			s.Plan.Shutdown = policy.NodeShutdown{Talos: true, Grace: set(time.Minute)}
			s.daemonSet("agent", "w1", "{terminationGracePeriodSeconds: 120}")
		}, cutShort, "50 s"},
	})
}

func TestWellConfiguredClusterHasNoNotes(t *testing.T) {
	s := newSite(t)
	s.controlPlanes("c1", "c2", "c3")
	s.deployment("dns", "w1 w2", "{priority: 2000000000}")
	s.deployment("cni", "w1", "{priority: 2000000000, tolerations: [{key: node.kubernetes.io/unreachable, effect: NoExecute, tolerationSeconds: 10}]}")
	s.deployment("bot", "w1", "{terminationGracePeriodSeconds: 45, containers: [{args: [--graceful-shutdown-timeout=30s]}]}")
	s.budget("dns", oneMayGo)
	if a := s.assess(); len(a.Findings) > 0 {
		t.Error(describe(a))
	}
}
