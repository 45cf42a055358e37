package sim

import (
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// Covered is Plan.Covered.
func Covered(s *cluster.Snapshot, plan policy.Plan) []*cluster.Node { return plan.Covered(s) }
