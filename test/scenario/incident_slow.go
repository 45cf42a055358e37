package scenario

import (
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/policy/cluster"
)

// StopSlowly plays a turn in which one pod is evicted, and is still stopping at the timeout, which fails the job.
func (d StorageDeploy) StopSlowly(node, pod string, timeout time.Duration) {
	c := d.w.Cluster
	namespace, name, _ := strings.Cut(pod, "/")
	uncordon := d.vacate(node, pod)
	d.say("evicting pod %s", pod)
	Edit(c, cluster.Pods, pod, func(p *cluster.Pod) { p.Deadline, p.DeletionGrace = c.Now().Add(30*time.Minute), 1800 })
	d.w.Wait(timeout - 15*time.Second)
	d.say("✗ upgrading node %s (worker): drain: drain node %s (timeout %s): "+
		"error when waiting for pod %q in namespace %q to terminate: global timeout reached: %[3]s",
		address(slices.Index(IncidentNodes, node)), node, timeout, name, namespace)
	uncordon()
	d.Fail()
}
