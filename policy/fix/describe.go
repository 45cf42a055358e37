package fix

import (
	"cmp"
	"slices"

	"github.com/draingate/draingate/policy"
)

// described adds what a person needs to make by hand the edits that no file turns out to hold.
func described(in policy.Inputs, edits []policy.Edit) []policy.Edit {
	roller := in.Plan.Behaviour()
	keys := map[policy.Timeout]string{
		policy.DrainTimeout: roller.TimeoutKey, policy.StorageWait: roller.StorageWaitKey, policy.NodeDeadline: roller.DeadlineKey,
	}
	for i := range edits {
		e := &edits[i]
		if e.Timeout == "" {
			if in.Snapshot.Find(KindOf(*e), e.Namespace, e.Name).Metadata().Labels["app.kubernetes.io/managed-by"] == "Helm" {
				e.Reason += " Helm manages it, so set that in the chart's values too."
			}
			continue
		}
		e.Key = cmp.Or(keys[e.Timeout], e.Timeout.In(&in.Plan).Source.Key, string(e.Timeout))
		if e.Timeout != policy.QueueTimeout { // which is in no file
			e.Diff = "+" + e.Key + ": " + e.Timeout.Format(in.Plan, e.Value.Duration()) + "\n"
		}
		if check := HealthCheck(in.Plan, *e); check != nil {
			lead := "+  - "
			e.Diff = " " + e.Key + ":\n"
			for pair := range slices.Chunk(check, 2) {
				e.Diff, lead = e.Diff+lead+pair[0]+": "+pair[1]+"\n", "+    "
			}
		}
	}
	return edits
}

// HealthCheck is how tuppr is made to wait for storage, as keys and values in turn. It is nil for any other edit.
func HealthCheck(plan policy.Plan, e policy.Edit) []string {
	if plan.Roller != policy.Tuppr || e.Timeout != policy.StorageWait {
		return nil
	}
	return []string{
		"apiVersion", "longhorn.io/v1beta2", "kind", "Volume",
		"expr", `status.robustness in ["healthy", "unknown"]`, // a detached volume's is unknown
		"timeout", policy.Span(e.Value.Duration()),
	}
}
