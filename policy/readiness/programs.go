package readiness

import (
	"slices"
	"time"

	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/operator/cnpg"
	"github.com/draingate/draingate/policy/operator/eck"
	"github.com/draingate/draingate/policy/operator/rook"
	"github.com/draingate/draingate/policy/operator/tuppr"
	"github.com/draingate/draingate/policy/sim"
)

// program is what is known of a well-known one. Its times are assumptions: its source says only what it waits for.
type program struct {
	name string
	is   func(*cluster.Pod) bool
	// stop is how long a healthy one takes, however long its grace period is.
	stop time.Duration
	// recovery is how long its budget stays closed after one of its nodes is back, and storage is how tuppr waits for that.
	recovery time.Duration
	storage  tuppr.Storage
}

var programs = []program{
	// stopDelay is 1800 s. PostgreSQL stops once its clients have left, and sends them away after smartShutdownTimeout.
	{name: "CloudNativePG", is: func(p *cluster.Pod) bool { return p.Controller().Is(cnpg.Clusters.Kind) }, stop: 30 * time.Second},
	// Its operator allows 600 s, in case it is writing a checkpoint. The second image is that operator's sidecar.
	{name: "Prometheus", is: runs("prometheus", "prometheus-config-reloader"), stop: 30 * time.Second},
	// Its shutdown manager ends the last connections after 60 s, of a grace period of 360 s.
	{name: "Envoy Gateway", is: runs("envoyproxy/gateway"), stop: time.Minute},
	// It exits with its last connection. Its chart allows 300 s.
	{name: "ingress-nginx", is: runs("ingress-nginx/controller", "ingress-nginx/controller-chroot"), stop: time.Minute},
	// Its operator allows a week, for a preStop hook that waits only while a queue would lose its quorum.
	{name: "RabbitMQ", is: runs("rabbitmq"), stop: 30 * time.Second},
	// ECK's preStop hook sleeps for 50 s.
	{name: "Elasticsearch", is: func(p *cluster.Pod) bool { return p.Labels[eck.ClusterLabel] != "" },
		stop: time.Minute, recovery: 90 * time.Second, storage: tuppr.Elasticsearch},
	// Rook sets noout for the restart, so only what was written meanwhile is copied.
	{name: "Ceph", is: func(p *cluster.Pod) bool { return p.Labels["app"] == rook.OSD },
		stop: assumedStop, recovery: 90 * time.Second, storage: tuppr.Ceph},
}

func runs(images ...string) func(*cluster.Pod) bool {
	return func(p *cluster.Pod) bool {
		for i := range p.Spec.Containers {
			if slices.ContainsFunc(images, p.Spec.Containers[i].Runs) {
				return true
			}
		}
		return false
	}
}

// programOf is what the first pod of a workload runs, or nil for a program that is not known.
func (r *roll) programOf(p *sim.Evicted) *program {
	workload := [2]string{p.Kind, p.Workload}
	found, seen := r.programs[workload]
	if !seen {
		if i := slices.IndexFunc(programs, func(known program) bool { return known.is(p.Pod) }); i >= 0 {
			found = &programs[i]
		}
		r.programs[workload] = found
	}
	return found
}
