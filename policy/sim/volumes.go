package sim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// confineByVolumes works out which nodes each pod's volumes can be reached from.
func (w *World) confineByVolumes() {
	claims, volumes := cluster.Claims.ByRef(w.Snapshot), cluster.PersistentVolumes.ByRef(w.Snapshot)
	for _, p := range w.Pods {
		if p.shape == endedShape || p.stays {
			continue
		}
		for _, name := range p.Spec.Claims() {
			claim := claims[p.Sibling(name)]
			if claim == nil {
				w.needFor(p.Ref(), "a claim", cluster.Claims.Kind)
			}
			if claim == nil || claim.Terminating() {
				if !p.owner.keepsIdentity { // others make the claim anew
					p.reach = &nodeSet{}
				}
				continue
			}
			if volume := volumes[claim.Spec.VolumeName]; volume != nil {
				p.reach = w.intersect(p.reach, w.nodesReaching(volume))
			} else if claim.Spec.VolumeName != "" {
				w.needFor(claim.Ref(), "a volume", cluster.PersistentVolumes.Kind)
			}
		}
	}
	if slices.ContainsFunc(w.turns, func(t policy.Turn) bool { return t.Action != policy.Restart }) {
		w.findLocalClaims(volumes)
	}
}

// nodesReaching is nil for a volume that every node reaches.
func (w *World) nodesReaching(volume *cluster.PersistentVolume) (set *nodeSet) {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		set = w.nodesMatching(affinity.Required)
	}
	if zone, ok := volume.Labels[corev1.LabelTopologyZone]; ok && len(w.topology(corev1.LabelTopologyZone).nodes) > 0 {
		set = w.intersect(set, w.nodesMatching(selectorOfLabels(map[string]string{corev1.LabelTopologyZone: zone})))
	}
	return set
}

// findLocalClaims gives each node the claims whose data lies on its own disks, in use or not.
func (w *World) findLocalClaims(volumes map[string]*cluster.PersistentVolume) {
	for _, claim := range cluster.Sorted(cluster.Claims.In(w.Snapshot)) {
		volume := volumes[claim.Spec.VolumeName]
		// A claim that a pod owns is scratch space. Longhorn answers for its own replicas.
		if volume == nil || claim.Terminating() || claim.Controller().Is(cluster.Pods.Kind) || volume.Spec.CSI.Driver == "driver.longhorn.io" {
			continue
		}
		if set := w.nodesReaching(volume); set != nil && set.existing == 1 && namesNode(volume, set.nodes[0]) {
			set.nodes[0].localClaims = append(set.nodes[0].localClaims, claim)
		}
	}
}

// namesNode tells a local disk from a network volume whose zone happens to have one node.
// Each driver has a label of its own, but they all give it the node's name.
func namesNode(volume *cluster.PersistentVolume, n *Node) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return false
	}
	return slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator == corev1.NodeSelectorOpIn && (r.Key == corev1.LabelHostname || slices.Contains(r.Values, n.Name))
		})
	})
}
