package cluster

import "time"

// ObjectRef names one object. Its Group is needed only where two kinds have one name: empty, the built-in one wins.
type ObjectRef struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Event is a Kubernetes Event. Its message is the cluster's own text, so no snapshot holds one.
type Event struct {
	About    ObjectRef `json:"about"`
	UID      string    `json:"uid,omitempty"`
	Type     string    `json:"type,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	Reporter string    `json:"reporter,omitempty"`
	Count    int       `json:"count,omitzero"`
	First    time.Time `json:"first,omitzero"`
	Last     time.Time `json:"last,omitzero"`
}

// Status is what an object's controller says of it, in its own words.
type Status struct {
	About      ObjectRef         `json:"about"`
	Phase      string            `json:"phase,omitempty"`
	Reason     string            `json:"reason,omitempty"`
	Conditions []StatusCondition `json:"conditions,omitempty"`
}

// StatusCondition is a Condition with its message.
type StatusCondition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Changed time.Time `json:"lastTransitionTime,omitzero"`
}
