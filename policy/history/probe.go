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
	// Rolling is set when a roll was running, so that the verdict says little.
	Rolling bool `json:"rolling,omitempty"`
}
