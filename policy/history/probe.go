package history

import (
	"time"

	"github.com/draingate/draingate/policy"
)

// Probe is one scheduled verdict on a cluster. Cluster and At identify it.
type Probe struct {
	Cluster  string           `json:"cluster"`
	At       time.Time        `json:"at"`
	Verdict  policy.Verdict   `json:"verdict"`
	Findings []policy.Finding `json:"findings,omitempty"`
	// Strict is the policy file's, and Held is set when a hold stood.
	Strict bool `json:"strict,omitempty"`
	Held   bool `json:"held,omitempty"`
	// Rolling is set when a roll was running, so that the verdict says little.
	Rolling bool `json:"rolling,omitempty"`
}

// Passes reports whether a bump's check would have let it through.
func (p Probe) Passes() bool { return !p.Held && p.Verdict.Passes(p.Strict) }
