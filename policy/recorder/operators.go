package recorder

import "github.com/draingate/draingate/policy/cluster"

func isStorage(pod *cluster.Pod) bool {
	return pod.Labels["longhorn.io/component"] == "instance-manager"
}

func volumes(_ *cluster.Snapshot, last map[string]Volume) map[string]Volume { return last }

func primaries(_ *cluster.Snapshot, last map[string]Primary) map[string]Primary { return last }
