package cluster

// Update is the new template that a what-if gives a running pod.
type Update struct {
	Spec *PodSpec
	When Rollout
}

// Rollout is when a controller replaces the pods of an older template.
type Rollout int8

const (
	// OnEviction leaves each pod until something else removes it.
	OnEviction Rollout = iota
	// StopFirst stops a pod, and then starts its replacement.
	StopFirst
	// StartFirst stops a pod only once its replacement runs.
	StartFirst
)
