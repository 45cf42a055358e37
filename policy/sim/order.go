package sim

import (
	"slices"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// Covered is Plan.Covered.
func Covered(s *cluster.Snapshot, plan policy.Plan) []*cluster.Node { return plan.Covered(s) }

// Behind reports whether the roller would change the node's version.
func Behind(n *cluster.Node, plan policy.Plan) bool {
	alone := &cluster.Snapshot{Lists: map[*cluster.Kind]cluster.List{cluster.Nodes.Kind: {Objects: []cluster.Object{n}}}}
	return plan.Target == "" || slices.Contains(plan.Behind(alone), n.Name)
}

// Any is AnyHealthy.
func Any(pods []*Pod) bool { return AnyHealthy(pods) }
