package recorder

import (
	"slices"

	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/operator/cnpg"
	"github.com/draingate/draingate/policy/operator/longhorn"
)

func isStorage(pod *cluster.Pod) bool { return pod.Controller().Is(longhorn.InstanceManagers.Kind) }

// volumes keeps the last ones when Longhorn cannot be read, which must not look like a change.
func volumes(s *cluster.Snapshot, last map[string]Volume) map[string]Volume {
	if !s.Read(longhorn.Volumes.Kind) || !s.Read(longhorn.Replicas.Kind) {
		return last
	}
	healthy, rebuilding := map[string][]string{}, map[string][]string{}
	for _, replica := range longhorn.Replicas.In(s) {
		switch spec := replica.Spec; {
		case spec.NodeID == "" || replica.Failed() || replica.Terminating():
		case replica.Rebuilding():
			rebuilding[spec.VolumeName] = append(rebuilding[spec.VolumeName], spec.NodeID)
		default:
			healthy[spec.VolumeName] = append(healthy[spec.VolumeName], spec.NodeID)
		}
	}
	all := map[string]Volume{}
	for _, v := range longhorn.Volumes.In(s) {
		slices.Sort(healthy[v.Name])
		slices.Sort(rebuilding[v.Name])
		all[v.Name] = Volume{
			Node: v.Status.CurrentNodeID, Healthy: healthy[v.Name], Rebuilding: rebuilding[v.Name],
			// Its own robustness reads "unknown" while it is detached, as it is on its way to another node.
			Degraded: len(healthy[v.Name]) < v.Spec.NumberOfReplicas,
		}
	}
	return all
}

func primaries(s *cluster.Snapshot, last map[string]Primary) map[string]Primary {
	if !s.Read(cnpg.Clusters.Kind) {
		return last
	}
	all, databases := map[string]Primary{}, cnpg.Clusters.ByRef(s)
	for ref, database := range databases {
		all[ref] = Primary{Pod: database.Status.CurrentPrimary}
	}
	if len(all) == 0 {
		return nil
	}
	for _, pod := range cluster.Pods.In(s) {
		if owner := pod.Controller(); owner.Is(cnpg.Clusters.Kind) && all[pod.Sibling(owner.Name)].Pod == pod.Name {
			all[pod.Sibling(owner.Name)] = Primary{Pod: pod.Name, Node: pod.Spec.NodeName}
		}
	}
	return all
}
