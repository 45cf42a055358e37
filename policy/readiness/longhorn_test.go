package readiness_test

import (
	"slices"
	"testing"
	"time"

	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/operator/cnpg"
	"github.com/draingate/draingate/policy/operator/longhorn"
)

// The recorded cluster has two volumes with a replica on each worker: mail, used on worker-2, and wiki, on worker-3.
func TestLonghorn(t *testing.T) {
	const mail = "longhorn-system/pvc-mail"
	setting := func(name, value string) func(*site) {
		return func(s *site) {
			s.remove(longhorn.Settings.Kind, "longhorn-system/"+name)
			s.add(longhorn.Settings.Kind, "longhorn-system/"+name, "{value: '"+value+"'}")
		}
	}
	drainPolicy := func(value string) func(*site) { return setting("node-drain-policy", value) }
	all := func(steps ...func(*site)) func(*site) {
		return func(s *site) {
			for _, step := range steps {
				step(s)
			}
		}
	}
	edit := func(kind *cluster.Kind, prefix, patch string) func(*site) {
		return func(s *site) { s.edit(kind, prefix, patch) }
	}
	onlyOnWorker1 := func(s *site) {
		s.remove(longhorn.Replicas.Kind, mail+"-r-2")
		s.remove(longhorn.Replicas.Kind, mail+"-r-3")
	}
	lone := all(onlyOnWorker1, edit(longhorn.Volumes.Kind, mail, "{spec: {numberOfReplicas: 1}}"))
	detached := func(s *site) { s.remove(cluster.Pods.Kind, "shop/mail") }
	fail := func(replica string) func(*site) {
		return edit(longhorn.Replicas.Kind, mail+replica, `{spec: {failedAt: "2026-09-01T10:00:00Z"}}`)
	}
	othersFailed := all(fail("-r-2"), fail("-r-3"))
	faulted := all(fail(""), detached, edit(longhorn.Volumes.Kind, mail, "{status: {robustness: faulted}}"))
	noRoom := edit(longhorn.Nodes.Kind, "", "{spec: {allowScheduling: false}}")
	ticket := func(kind string) func(*site) {
		return edit(longhorn.Attachments.Kind, mail, "{spec: {attachmentTickets: {extra: {type: "+kind+", nodeID: worker-2}}}}")
	}
	gate := func(s *site) { s.Plan.StorageWait = set(10 * time.Minute) }
	const manager = "longhorn-system/instance-manager-"
	const starting = `{status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2036-01-01T00:00:00Z"}]}}`
	managerDown := func(node string) func(*site) {
		return edit(longhorn.InstanceManagers.Kind, manager+node, "{status: {currentState: error}}")
	}
	pinned := edit(cluster.Pods.Kind, "shop/wiki", "{spec: {nodeSelector: {kubernetes.io/hostname: worker-3}}}")
	large := edit(longhorn.Volumes.Kind, "", "{status: {actualSize: 53687091200}}")

	run(t, func(t testing.TB) *site { return recordedSite(t, "operators/longhorn-healthy") }, map[string]scenario{
		"budgets missing, as under the autoscaler": {all(lone, func(s *site) { s.remove(cluster.Budgets.Kind, "") }), "blocked last-replica worker-1", ""},
		"a lone replica":                              {lone, "blocked last-replica worker-1", "only replica"},
		"strict-local":                                {all(lone, drainPolicy("block-for-eviction-if-contains-last-replica"), edit(longhorn.Volumes.Kind, mail, "{spec: {dataLocality: strict-local}}")), "blocked last-replica worker-1", "strict-local"},
		"a stopped replica may go":                    {all(lone, detached, drainPolicy("allow-if-replica-is-stopped")), "ready", ""},
		"a running one may not":                       {all(lone, drainPolicy("allow-if-replica-is-stopped")), "blocked last-replica worker-1", ""},
		"always-allow costs an outage":                {all(lone, drainPolicy("always-allow")), "risky last-replica", "goes offline"},
		"a last replica is moved":                     {all(lone, drainPolicy("block-for-eviction-if-contains-last-replica")), "ready", ""},
		"unless that takes too long":                  {all(lone, large, drainPolicy("block-for-eviction-if-contains-last-replica")), "blocked rebuild-outpaced worker-1", "copy 50 GiB"},
		"unless there is no disk":                     {all(lone, noRoom, drainPolicy("block-for-eviction-if-contains-last-replica")), "blocked last-replica worker-1", "cannot move"},
		"moving every replica needs a spare node":     {drainPolicy("block-for-eviction"), "blocked last-replica worker-1", "nowhere to go"},
		"failed replicas that will be reused":         {othersFailed, "wait last-replica worker-1", "rebuilding"},
		"missing replicas that will be built":         {onlyOnWorker1, "wait last-replica worker-1", ""},
		"with no disk to go to":                       {all(onlyOnWorker1, noRoom), "blocked last-replica worker-1", "no disk"},
		"detached, so not rebuilt":                    {all(othersFailed, detached), "blocked last-replica worker-1", "detached"},
		"but for offline rebuilding":                  {all(othersFailed, detached, setting("offline-replica-rebuilding", `{"v1":"true","v2":"false"}`)), "wait last-replica worker-1", ""},
		"rebuilding off stops the third node":         {setting("concurrent-replica-rebuild-per-node-limit", "0"), "blocked last-replica worker-3", "switched off"},
		"a faulted volume is salvaged":                {faulted, "wait last-replica worker-1", "salvage"},
		"or is not":                                   {all(faulted, setting("auto-salvage", "false")), "blocked last-replica worker-1", "all failed"},
		"cordoned nodes cover nothing":                {all(edit(cluster.Nodes.Kind, "worker-2", cordoned), edit(cluster.Nodes.Kind, "worker-3", cordoned)), "blocked last-replica worker-1", "cordoned"},
		"attached by hand, under any policy":          {all(ticket("longhorn-api"), drainPolicy("always-allow")), "blocked volume-still-attached worker-2", "by hand"},
		"detached on cordon":                          {all(ticket("longhorn-api"), setting("detach-manually-attached-volumes-when-cordoned", "true")), "ready", ""},
		"a backup yields to the workload":             {ticket("backup-controller"), "ready", ""},
		"an expansion does not":                       {ticket("volume-expansion-controller"), "wait volume-still-attached worker-2", ""},
		"a pod stuck terminating keeps its volume":    {edit(cluster.Pods.Kind, "shop/mail", "{metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}}"), "blocked pod-stuck-terminating worker-2", "stays attached"},
		"a DaemonSet keeps its volume":                {edit(cluster.Pods.Kind, "shop/mail", owner("apps/v1", "DaemonSet", "mail")), "blocked volume-still-attached worker-2", "left on the node"},
		"but not one that it shares":                  {all(edit(cluster.Pods.Kind, "shop/mail", owner("apps/v1", "DaemonSet", "mail")), edit(longhorn.Volumes.Kind, mail, "{spec: {accessMode: rwx}}")), "ready", ""},
		"the node's manager is down":                  {edit(cluster.Pods.Kind, "longhorn-system/longhorn-manager-5mhzm", crashing), "blocked operator-down worker-2", ""},
		"large volumes are outpaced":                  {large, "blocked rebuild-outpaced worker-3", "100 GiB"},
		"but not by a roller that keeps trying":       {all(large, func(s *site) { s.Plan.Roller = "omni" }), "ready", ""},
		"a measured resync is used":                   {func(s *site) { s.Experience.Resync = 25 * time.Minute }, "blocked rebuild-outpaced worker-3", "25m to rebuild 8 GiB (measured)"},
		"one that leaves little room":                 {func(s *site) { s.Experience.Resync = 13 * time.Minute }, "risky rebuild-outpaced", "wait 9m"},
		"one that leaves enough":                      {func(s *site) { s.Experience.Resync = 8 * time.Minute }, "ready", ""},
		"a wait that is too short":                    {all(large, gate), "blocked storage-wait-expires worker-1", "to 1h10m"},
		"a pinned pod's rebuild stops":                {all(large, pinned), "blocked rebuild-outpaced worker-3", "stops that rebuild"},
		"and the wait between nodes mends that":       {all(large, pinned, func(s *site) { s.Plan.StorageWait = set(2 * time.Hour) }), "ready", ""},
		"best-effort data follows its pod":            {all(lone, edit(longhorn.Volumes.Kind, mail, "{spec: {dataLocality: best-effort}}")), "ready", ""},
		"an engine that stays listed on its old node": {edit(longhorn.InstanceManagers.Kind, manager+"worker-1", "{status: {instanceEngines: {pvc-mail-e-0: {}}}}"), "blocked volume-still-attached worker-1", "pvc-mail-e-0"},
		"a frontend that does":                        {edit(longhorn.InstanceManagers.Kind, manager+"worker-1", "{status: {instanceEngineFrontends: {pvc-mail-ef-0: {}}}}"), "blocked volume-still-attached worker-1", "pvc-mail-ef-0"},
		"one where its volume is":                     {edit(longhorn.InstanceManagers.Kind, manager+"worker-2", "{status: {instanceEngineFrontends: {pvc-mail-ef-0: {}}}}"), "ready", ""},
		"Longhorn itself finds no disk":               {all(onlyOnWorker1, edit(longhorn.Volumes.Kind, mail, `{status: {conditions: [{type: Scheduled, status: "False", lastTransitionTime: ""}]}}`)), "blocked last-replica worker-1", "no disk"},
		"peers whose instance managers are down":      {all(managerDown("worker-2"), managerDown("worker-3")), "blocked last-replica worker-1", "down"},
		"or only starting":                            {all(edit(cluster.Pods.Kind, manager+"worker-2", starting), edit(cluster.Pods.Kind, manager+"worker-3", starting)), "wait last-replica worker-1", "has started"},
		"an instance manager that is starting":        {all(lone, edit(cluster.Pods.Kind, manager+"worker-1", starting)), "blocked last-replica worker-1", ""},
		"a drained node serves again after its turn":  {all(edit(cluster.Nodes.Kind, "worker-1", cordoned), func(s *site) { s.remove(cluster.Pods.Kind, manager+"worker-1") }), "ready", ""},
		"a cordoned node's budget is not made again":  {all(lone, detached, edit(cluster.Nodes.Kind, "worker-1", cordoned), func(s *site) { s.remove(cluster.Budgets.Kind, manager+"worker-1") }), "ready", ""},
		"deleting pods takes a last replica offline":  {all(lone, func(s *site) { s.Plan.Drain.DisableEviction = new(true) }), "risky last-replica", "goes offline"},
		"a blocker stands without Longhorn's resources": {func(s *site) {
			delete(s.Snapshot.Lists, longhorn.Volumes.Kind)
			s.budget("mail", "{minAvailable: 1}")
		}, "blocked budget-never-allows worker-2", ""},
		"a volume that can never be healthy fails the wait": {all(gate, edit(longhorn.Volumes.Kind, mail, "{spec: {numberOfReplicas: 4}}")), "blocked storage-wait-expires worker-1", "3 of 4"},
	})
}

func TestEveryCauseThatHoldsAnInstanceManagerIsReported(t *testing.T) {
	s := recordedSite(t, "operators/longhorn-healthy")
	for _, volume := range []string{"longhorn-system/pvc-mail", "longhorn-system/pvc-wiki"} {
		s.edit(longhorn.Attachments.Kind, volume, "{spec: {attachmentTickets: {extra: {type: longhorn-api, nodeID: worker-1}}}}")
		s.edit(longhorn.Volumes.Kind, volume, "{spec: {numberOfReplicas: 1}}")
		s.remove(longhorn.Replicas.Kind, volume+"-r-2")
		s.remove(longhorn.Replicas.Kind, volume+"-r-3")
	}
	s.edit(longhorn.Volumes.Kind, "longhorn-system/pvc-wiki", "{spec: {dataLocality: strict-local}}")
	s.wantFindings("volume-still-attached shop/mail", "volume-still-attached shop/wiki", "last-replica shop/mail", "last-replica shop/wiki")
}

func TestAStalledNodeIsNoSpareNode(t *testing.T) {
	s := recordedSite(t, "operators/longhorn-healthy")
	s.edit(longhorn.Settings.Kind, "longhorn-system/node-drain-policy", "{value: block-for-eviction}")
	s.wantFindings("last-replica shop/mail")
}

func TestTheDatabaseIsBlamedAndNotLonghorn(t *testing.T) {
	s := recordedSite(t, "operators/incident")
	s.edit(cnpg.Clusters.Kind, "shop/orders", `{metadata: {annotations: {cnpg.io/fencedInstances: '["orders-1"]'}}}`)
	a := s.assess()
	f := a.Findings[0]
	if f.Rule != "no-switchover" || a.Findings[1].Rule == longhorn.VolumeAttached ||
		!slices.Equal(f.Pods, []string{"longhorn-system/instance-manager-worker-2", "shop/orders-1"}) {
		t.Errorf("holding %v:\n%s", f.Pods, describe(a))
	}
}
