package sim

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// nodeSet is the nodes that a selector matches.
type nodeSet struct {
	nodes []*Node
	bits  big.Int
}

func (s *nodeSet) has(n *Node) bool { return s.bits.Bit(n.index) == 1 }

func inAll(sets []*nodeSet, n *Node) bool {
	for _, set := range sets {
		if !set.has(n) {
			return false
		}
	}
	return true
}

func (w *World) nodesMatching(selector *corev1.NodeSelector) *nodeSet {
	key, _ := selector.Marshal() // cannot fail on plain strings
	return memo(w.scheduler.nodeSets, string(key), func() *nodeSet {
		set, parsed := &nodeSet{}, nodeaffinity.NewLazyErrorNodeSelector(selector)
		for _, n := range w.worthTrying(selector) {
			if ok, _ := parsed.Match(n.api); ok && !set.has(n) { // an invalid term matches nothing
				set.nodes = append(set.nodes, n)
				set.bits.SetBit(&set.bits, n.index, 1)
			}
		}
		return set
	})
}

// worthTrying narrows a selector down by a label that each term requires, so that a
// cluster with a local volume on every node does not cost the square of its size.
func (w *World) worthTrying(selector *corev1.NodeSelector) []*Node {
	var nodes []*Node
	for _, term := range selector.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Operator == corev1.NodeSelectorOpIn })
		if i < 0 {
			return w.Nodes
		}
		for _, value := range term.MatchExpressions[i].Values {
			nodes = append(nodes, w.topology(term.MatchExpressions[i].Key).nodes[value]...)
		}
	}
	return nodes
}

// selectorOfLabels requires every label. A value may list several with "__", as a volume's zone label does.
func selectorOfLabels(required map[string]string) *corev1.NodeSelector {
	var term corev1.NodeSelectorTerm
	for _, key := range slices.Sorted(maps.Keys(required)) {
		values := []string{required[key]}
		if key == corev1.LabelTopologyZone {
			values = strings.Split(required[key], "__")
		}
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
}

// confineByVolumes works out which nodes each pod's volumes can be reached from.
func (w *World) confineByVolumes() {
	claims, volumes := cluster.Claims.ByRef(w.Snapshot), cluster.PersistentVolumes.ByRef(w.Snapshot)
	for _, p := range w.Pods {
		if p.Stays() || p.Finished() {
			continue
		}
		for _, name := range p.Spec.Claims() {
			claim := claims[p.Sibling(name)]
			if claim == nil {
				w.Need(policy.Say("%s has a claim", policy.Name(p.Ref())), cluster.Claims.Kind)
			}
			if claim == nil || claim.Terminating() {
				if !p.owner.keepsIdentity { // others make the claim anew
					p.reach = append(p.reach, &nodeSet{})
				}
				continue
			}
			volume := volumes[claim.Spec.VolumeName]
			if volume == nil {
				if claim.Spec.VolumeName != "" {
					w.Need(policy.Say("%s has a volume", policy.Name(claim.Ref())), cluster.PersistentVolumes.Kind)
				}
				continue
			}
			if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
				p.reach = append(p.reach, w.nodesMatching(affinity.Required))
			}
			if zone, ok := volume.Labels[corev1.LabelTopologyZone]; ok && len(w.topology(corev1.LabelTopologyZone).nodes) > 0 {
				p.reach = append(p.reach, w.nodesMatching(selectorOfLabels(map[string]string{corev1.LabelTopologyZone: zone})))
			}
		}
	}
}
