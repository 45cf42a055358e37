package policy

import "encoding/json"

// Edit is one change that may mend a finding: to a cluster object, or to a setting of the roller.
type Edit struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	// Patch is a JSON merge patch.
	Patch json.RawMessage `json:"patch,omitempty"`
}
