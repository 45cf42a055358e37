// Package cnpg plays CloudNativePG's part in a roll. The primary's budget always
// reads "0 allowed"; on a cordon the operator promotes a replica, and the old
// primary leaves as one.
package cnpg

import (
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/sim"
)

// Clusters is the operator's one custom resource that bears on a drain.
var Clusters = cluster.Define[Cluster]("postgresql.cnpg.io", "v1", "Cluster", "clusters")

// Operator is CloudNativePG.
var Operator = sim.Operator{Kinds: []*cluster.Kind{Clusters.Kind}, Start: start}

// Cluster is a PostgreSQL cluster.
type Cluster struct {
	ClusterMeta `json:"metadata"`
	Spec        struct {
		Instances   int   `json:"instances"`
		EnablePDB   *bool `json:"enablePDB,omitzero"`
		Maintenance struct {
			InProgress bool  `json:"inProgress,omitzero"`
			ReusePVC   *bool `json:"reusePVC,omitzero"`
		} `json:"nodeMaintenanceWindow,omitzero"`
	} `json:"spec"`
	Status struct {
		CurrentPrimary string `json:"currentPrimary,omitempty"`
		TargetPrimary  string `json:"targetPrimary,omitempty"`
		ReadyInstances int    `json:"readyInstances,omitzero"`
		Phase          string `json:"phase,omitempty"`
	} `json:"status"`
}

// ClusterMeta is Meta with the annotations that stop the operator.
type ClusterMeta struct {
	cluster.Meta
	Annotations struct {
		Loop   string `json:"cnpg.io/reconciliationLoop,omitempty"`
		Fenced string `json:"cnpg.io/fencedInstances,omitempty"`
	} `json:"annotations,omitzero"`
}

type controller struct {
	sim.Idle
	w         *sim.World
	operator  []*sim.Pod
	databases map[*sim.Pod]*database
}

// database is a Cluster as the roll changes it.
type database struct {
	*Cluster
	instances []*sim.Pod
	// switching is set while the snapshot's own change of primary lasts; missing counts instances with no pod.
	switching bool
	missing   int
}

func start(w *sim.World) sim.Controller {
	c := &controller{w: w, databases: map[*sim.Pod]*database{}}
	clusters, byCluster := Clusters.ByRef(w.Snapshot), map[*Cluster]*database{}
	for _, p := range w.Pods {
		owner := p.Controller()
		if !owner.Is(Clusters.Kind) {
			continue
		}
		object := clusters[p.Sibling(owner.Name)]
		if object == nil {
			w.Need(policy.Say("CloudNativePG decides when %s may be evicted", policy.Name(p.Ref())), Clusters.Kind)
			continue
		}
		d := byCluster[object]
		if d == nil {
			d = &database{Cluster: object, switching: object.Status.CurrentPrimary != object.Status.TargetPrimary, missing: object.Spec.Instances}
			byCluster[object] = d
		}
		d.instances, d.missing, c.databases[p] = append(d.instances, p), d.missing-1, d
		p.Modelled, p.Uncreated = true, func() *sim.Cause { return c.idle(d) }
		if p.Finished() {
			w.Recreate(p)
		}
	}
	if len(c.databases) == 0 {
		return nil
	}
	c.operator = operatorPods(w)
	for _, d := range byCluster {
		c.completeRoles(d)
		c.applyWindow(d)
	}
	w.Skip("whether each CloudNativePG replica is streaming from its primary")
	return c
}

// operatorPods goes by the usual label or, where a chart has renamed that, by the webhook's Service.
func operatorPods(w *sim.World) []*sim.Pod {
	if pods := w.Labelled("app.kubernetes.io/name", "cloudnative-pg"); len(pods) > 0 {
		return pods
	}
	for _, set := range cluster.ValidatingWebhooks.In(w.Snapshot) {
		if set.Name == "cnpg-validating-webhook-configuration" && len(set.Webhooks) > 0 {
			pods, _ := w.Backends(set.Webhooks[0])
			return pods
		}
	}
	return nil
}

// applyWindow does what the operator does about enablePDB and a maintenance window, in case it has not yet.
func (c *controller) applyWindow(d *database) {
	if c.idle(d) != nil {
		return
	}
	window := d.Spec.Maintenance
	reuse := window.ReusePVC == nil || *window.ReusePVC
	for _, p := range d.instances {
		if window.InProgress && !reuse {
			p.DropVolumes()
		}
		for _, b := range p.Budgets() {
			if b.Controller().Is(Clusters.Kind) {
				b.Off = d.Spec.EnablePDB != nil && !*d.Spec.EnablePDB || window.InProgress && reuse && (b.Name == d.Name || d.Spec.Instances == 1)
			}
		}
	}
}

// The second label is what budgets selected before 1.24.
var roleLabels = []string{"cnpg.io/instanceRole", "role"}

func isPrimary(p *sim.Pod) bool {
	return slices.ContainsFunc(roleLabels, func(key string) bool { return p.Labels[key] == "primary" })
}

func (d *database) fenced(p *sim.Pod) bool {
	return strings.Contains(d.Annotations.Fenced, `"`+p.Name+`"`) || strings.Contains(d.Annotations.Fenced, `"*"`)
}
