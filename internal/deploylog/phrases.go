package deploylog

import "github.com/draingate/draingate/policy/history"

// meaning is what a phrase tells.
type meaning uint8

const (
	// How a roll goes on.
	turnBegins    meaning = iota // work has begun that must end in a sign of success
	talosctlRuns                 // the same, if the command restarts a node
	watchesNodes                 // the same, for the nodes that talosctl lists
	tracked                      // talosctl watches the node, until its post check passes
	restarting                   // the same, and the node has gone down
	unready                      // the same, and it is up again but not ready
	cordoned                     // kubectl will drain the node, once it has cordoned them all
	stillCordoned                // the same, though it was cordoned before
	drainBegins
	drainEnds     // and the node's turn goes on
	drainSucceeds // which is all that this roller sets out to do
	uncordoned    // by kubectl, which says nothing of how the turn went
	backInService // after a good turn or a failed one
	turnSucceeds
	rollSucceeds
	podEvicting
	podRefused // and it will be tried again
	podGone
	replaysConsole // talosctl prints the node's own log of what it has just reported

	// How a drain fails.
	drainFails  // this opens the error, which may name its pods on later lines
	drainWaits  // the same, from a roller that keeps trying
	drainGoesOn // this adds to the error before it
	neverEvicted
	neverStopped
	evictionFails // this counts only beside one of the first three, or a budget
	budgetRefuses
	statesTimeout
	interrupted
	losesContact

	// Other errors.
	fails        // with the phrase's cause and problem, at any log level
	isError      // a line that calls itself an error
	soundsWrong  // a line that might be one
	timesOut     // the same, and time ran out
	passesOnExit // a wrapper's word that something else failed
	quiet        // the line is no error unless a phrase that fails says so
	fromTalos    // the same, since Talos logs every passing trouble
	survived     // the line is no error
	rehearsed    // the line tells of nothing that happened
	namesNode
)

// phrase is some ways of saying one thing. A form matches anywhere in a line, in any case. Of two
// that overlap, the one that holds the other wins. Holes take a name, bare or in quotes:
//
//	{node}  {name}  {namespace}  {pod} (NAMESPACE/NAME or NAME)  {pods} (a list)  {timeout}
//
// A part between ‹ and › may be absent. A form with fewer than seven bytes in a row works, but slows every line.
type phrase struct {
	means   meaning
	cause   history.Cause
	problem history.Problem
	forms   []string
}

// phrases are the rollers' words. Where a line holds several causes or problems, the earlier in this table counts.
var phrases = []phrase{
	// kubectl, and its drain library, which nearly every roller uses.
	{means: turnBegins, forms: []string{"kubectl drain {node}", "oc adm drain {node}"}},
	{means: cordoned, forms: []string{"node/{node} cordoned", "node {node} cordoned"}},
	{means: stillCordoned, forms: []string{"node/{node} already cordoned", "node {node} already cordoned"}},
	{means: drainSucceeds, forms: []string{"node/{node} drained", "node/{node} evicted", "node {node} drained"}},
	{means: uncordoned, forms: []string{"node/{node} uncordoned", "node/{node} already uncordoned"}},
	{means: podEvicting, forms: []string{"evicting pod {pod}"}},
	{means: podGone, forms: []string{"pod/{name} evicted", "pod {pod} evicted", "evicted pod {pod}"}},
	{means: podRefused, forms: []string{
		"error when evicting pods/{name} -n {namespace} (will retry",
		"error when evicting pod {name} (will retry",
		"error when evicting pod {name} from terminating namespace {namespace} (will retry",
	}},
	{means: neverEvicted, forms: []string{
		"error when evicting pods/{name} -n {namespace}",
		"error when evicting pod {name}‹ from terminating namespace {namespace}›",
		"to override): {pods}", "to ignore): {pods}",
	}},
	{means: neverStopped, forms: []string{"error when waiting for pod {name}‹ in namespace {namespace}›"}},
	{means: drainFails, forms: []string{
		"unable to drain node‹ {node}›", "failed to drain node‹ {node}›", "error draining node‹ {node}›",
		"There are pending pods in node {node}", "There are pending pods when an error occurred",
	}},
	{means: budgetRefuses, forms: []string{"would violate the pod"}},
	{means: statesTimeout, forms: []string{"global timeout reached: {timeout}", "(timeout {timeout})"}},
	{means: drainGoesOn, forms: []string{"drain did not complete within {timeout}"}},
	{means: interrupted, forms: []string{"context canceled"}},
	{means: losesContact, forms: []string{"dial tcp", "connection lost", "connection refused", "no route to host"}},
	{means: survived, forms: []string{"WARNING: ignoring DaemonSet", "WARNING: deleting Pods"}},
	{means: rehearsed, forms: []string{"dry run)"}},

	// talosctl.
	{means: talosctlRuns, forms: []string{"talosctl "}},
	{means: turnBegins, forms: []string{
		"{node}: pulled image ", "{node}: upgrade completed", "{node}: cordoning node",
		"{node}: waiting for node to become Ready",
	}},
	{means: watchesNodes, forms: []string{"watching nodes: [‹{node}]›"}},
	{means: tracked, forms: []string{
		"{node}: waiting for actor ID", "{node}: actor ID: ", "{node}: phase: ", "{node}: task: ", "{node}: sequence: ", "{node}: stage: ",
		"{node}: service: ",
	}},
	{means: restarting, forms: []string{
		"{node}: events check condition met", "{node}: unavailable, retrying", "{node}: stage: BOOTING", "{node}: stage: RUNNING",
	}},
	{means: unready, forms: []string{"{node}: stage: BOOTING ready: false", "{node}: stage: RUNNING ready: false"}},
	{means: drainBegins, forms: []string{"{node}: draining node", "{node}: task: cordonAndDrainNode action: START"}},
	{means: drainEnds, forms: []string{"{node}: node drained", "{node}: task: cordonAndDrainNode action: STOP"}},
	{means: turnSucceeds, forms: []string{"{node}: post check passed", "{node}: node uncordoned"}},
	{means: replaysConsole, forms: []string{"console logs for nodes"}},
	{means: namesNode, forms: []string{
		"{node}: rpc error", "{node}: sequence error", "{node}: upgrade failed", "error from node {node}", "error getting node {node}",
		"failed to get node {node}", "to cordon node {node}", "to uncordon node {node}", "cordoning node {node}: ",
	}},
	{means: fails, forms: []string{"{node}: {name} error(s) occurred", "{node}: {name} error occurred"}},

	// Talos's own log.
	{means: fromTalos, forms: []string{"‹{node}: ›[talos] ", "‹{node}: ›user: warning: ", "{node}: kern: "}},
	{means: namesNode, forms: []string{"{node}: machined "}},
	{means: survived, forms: []string{`"component": "controller-runtime"`}},
	{means: turnBegins, forms: []string{"upgrade request received", "upgrade sequence: {name} phase(s)"}},
	{means: drainBegins, forms: []string{"task cordonAndDrainNode (1/1): starting"}},
	{means: drainEnds, forms: []string{"task cordonAndDrainNode (1/1): done"}},
	{means: drainGoesOn, forms: []string{"WARNING: failed to evict pod:", "task cordonAndDrainNode (1/1): failed"}},
	{means: evictionFails, forms: []string{"failed to evict pod {pod}"}},
	{means: neverStopped, forms: []string{"failed waiting on pod {pod} to be deleted"}},
	{means: backInService, forms: []string{"machine is running and ready", "task uncordonNode (1/1): done", "upgrade sequence: done"}},

	// KSail. Its progress is read by shape, in ksail.go.
	{means: drainFails, forms: []string{": drain node {node}", "failed to retrieve pods for drain"}},
	{means: namesNode, forms: []string{"upgrading node {node}", "rolling reboot node {node}"}},

	// kured, and the many that log a drain as it does. A logger's own field may name the node.
	{means: drainBegins, forms: []string{"draining node‹ {node}›"}},
	{means: drainEnds, forms: []string{
		"Triggering reboot for node {node}", "Commanding reboot", "Delaying reboot for", "Waiting for reboot",
	}},
	{means: drainFails, forms: []string{"Error draining {node}: ", "Unable to cordon or drain {node}"}},
	{means: fails, forms: []string{"Failed to drain"}},
	{means: backInService, forms: []string{"Uncordoning node {node}"}},
	{means: namesNode, forms: []string{"Error cordonning {node}", "Error uncordonning {node}"}},

	// tuppr.
	{means: turnBegins, forms: []string{"Starting batch upgrade"}},
	{means: drainEnds, forms: []string{"Node drained successfully", "Successfully created upgrade job"}},
	{means: turnSucceeds, forms: []string{"Node upgrade completed", "Node verified as upgraded and ready"}},
	{means: rollSucceeds, forms: []string{"Upgrade completed successfully"}},
	{means: fails, forms: []string{"Node upgrade failed"}},

	// system-upgrade-controller. Its Job's drain is kubectl's.
	{means: turnSucceeds, forms: []string{"Job completed on Node {node}"}},
	{means: fails, cause: history.CauseJobTimeout, forms: []string{"Job was active longer than specified deadline"}},
	{means: fails, forms: []string{"failed on Node {node}"}},

	// Omni.
	{means: turnBegins, forms: []string{
		"upgrading the machine", `"running upgrade"`, "[omni] cordoning node {node}", "[omni] pulling installer",
	}},
	{means: drainEnds, forms: []string{"[omni] node {node} drained"}},
	{means: drainFails, forms: []string{"cordon/drain before reboot failed"}},

	// Cluster API.
	{means: drainSucceeds, forms: []string{"Drain completed", "Drain successful", "success draining Machine's node {node}"}},
	{means: drainFails, forms: []string{"Drain failed", "error draining Machine's node {node}"}},
	{means: drainWaits, forms: []string{
		"Drain not completed yet, requeuing", "Drain not completed yet (started", "Drain not completed yet:",
	}},
	{means: neverEvicted, forms: []string{
		"podsFailedEviction={pods}", `podsFailedEviction":{pods}`, "{pods}: cannot evict pod as it would", "has {name} currently: {pods}",
	}},
	{means: neverStopped, forms: []string{
		"podsWithDeletionTimestamp={pods}", `podsWithDeletionTimestamp":{pods}`, "{pods}: deletionTimestamp set",
		"deletionTimestamp that still exist: {pods}",
	}},

	// Rancher and RKE.
	{means: turnBegins, forms: []string{"Processing controlplane host {node}", "[workerplane] Processing host {node}"}},
	{means: drainFails, forms: []string{
		"handler machine-drain", "error draining machine {node}", "error draining node [{node}]", "nodeDrain: [{node}]",
	}},
	{means: rollSucceeds, forms: []string{"Finished building Kubernetes cluster successfully"}},

	// Terraform and OpenTofu.
	{means: turnBegins, forms: []string{": Modifying... [id=", ": Creating...", ": Destroying... [id=", ": Still modifying..."}},
	{means: rollSucceeds, forms: []string{"Apply complete!"}},
	{means: drainFails, forms: []string{"Talos: draining node: "}},

	// Failures outside a drain.
	{means: fails, cause: history.CauseProviderQuota, forms: []string{
		"resource_limit_exceeded", "QuotaExceeded", "QUOTA_EXCEEDED", "VcpuLimitExceeded", "InstanceLimitExceeded",
	}},
	{means: fails, cause: history.CauseStorageWait, forms: []string{"storage health gate: ", "timed out waiting for storage volumes"}},
	{means: fails, cause: history.CauseNodeNotReady, forms: []string{
		"‹node {node} ›did not report Ready", "node did not become ready", "‹for node {node} ›to become Ready: ", "wait for ready: ",
		"for node {node} readiness: ", "for replacement ‹node ›{node} readiness: ", "for replacement ‹node ›{node} to become Ready: ",
		"waiting for the condition on nodes/{node}", "host {node} not ready", "waiting for node after upgrade: ",
	}},
	{means: fails, problem: history.WebhookDown, forms: []string{"failed calling webhook", "failed calling admission webhook"}},
	{means: fails, problem: history.EtcdUnhealthy, forms: []string{
		"error validating etcd for upgrade", "etcd member {name} is not ", "insufficient to maintain quorum", "etcdserver: no leader",
		"etcdserver: unhealthy cluster", "etcd cluster is unhealthy", "failed to remove member {name}: ",
	}},
	{means: fails, problem: history.VersionUnsupported, forms: []string{
		"is too old to upgrade to Talos", "is too new to downgrade to Talos", "to be used with Talos", "unsupported upgrade path",
	}},
	{means: fails, problem: history.ImageUnavailable, forms: []string{
		"failed to pull image", "error pulling upgrade image", "pulling installer image on {node}: ", "failed to pull installer image",
		"failed to resolve reference", "Waiting for target image to become available", "Waiting for image availability for node {node}",
	}},
	{means: fails, problem: history.InstallerFailed, forms: []string{
		`task "upgrade" failed`, `task \"upgrade\" failed`, "upgrade failed with exit code", "upgrade exited with code",
		"node {node} exit code {name}: ", "failed to install bootloader", "task upgrade (1/1): failed",
		"error validating installer image",
	}},
	{means: fails, problem: history.HealthCheckFailing, forms: []string{
		"Waiting for health checks to pass", "cluster healthcheck is not passing", "cluster health check failed", "healthcheck error: ",
		"error waiting for cluster health",
	}},
	{means: fails, problem: history.Unreachable, forms: []string{
		"code = Unavailable desc = connection error", "Unable to connect to the server", "was refused - did you specify the right host",
	}},
	{means: fails, forms: []string{
		"error running phase {name} in ", "task {name} (1/1): failed", "sequence error: ", "upgrade sequence: failed",
	}},

	// Any program.
	{means: isError, forms: []string{
		"rpc error: ", "error occurred", "errors occurred", "error(s) occurred", "Error from server", "level=error", "level=fatal",
		`level":"error`, `level":"fatal`, `level": "error`, "\tERROR\t", "[ERROR]", "[FATAL]", "command not found",
	}},
	{means: soundsWrong, forms: []string{
		"error: ", "failed to ", "failed: ", " failed with", "unable to ", "cannot ", "could not ", "couldn't ", "not found", "no such ",
		"permission denied", "forbidden", "unauthorized", "invalid ", ": x509:",
	}},
	{means: timesOut, forms: []string{"timed out", "deadline exceeded"}},
	{means: passesOnExit, forms: []string{"exit status {name}", "exit code {name}", "Failed to run task", "make: *** ", "]: *** ["}},
	{means: quiet, forms: []string{
		"level=info", "level=debug", "level=warn", `level":"info`, `level":"debug`, `level":"warn`, "[INFO] ", "[DEBUG]",
		"[WARN] ", "[WARNING]",
		"failed: 0",
	}},
	{means: survived, forms: []string{"but continuing", ", continuing\"", "error ignored"}},
}
