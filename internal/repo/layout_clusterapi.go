package repo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/policy"
)

var _ = register(layout{
	name: "Cluster API", roller: policy.ClusterAPI, rank: 50, text: apiGroup("cluster.x-k8s.io"), read: readClusterAPI,
	telling: []string{"capi", "cluster-api", "machine", "controlplane", "control-plane"},
})

// readClusterAPI finds no Talos version: the machine template holds an image, and spec.version is Kubernetes.
// Templates cannot be edited, so a new image or size comes as a reference to another.
func readClusterAPI(p *Pin, doc value, in *reading) bool {
	spec, kind := doc.get("spec"), doc.get("kind").text()
	change := policy.NodeChange{Action: policy.Replace}
	var machine, version value
	var template []value
	switch {
	case doc.is("controlplane.cluster.x-k8s.io", kind) && strings.HasSuffix(kind, "ControlPlane"):
		p.Plan.Role, version = policy.ControlPlanes, spec.get("version")
		machine = spec.get("machineTemplate.spec").or(spec.get("machineTemplate"))
		template = []value{
			spec.get("infrastructureTemplate.name").or(machine.get("infrastructureRef.name")),
			spec.get("controlPlaneConfig.controlplane"), spec.get("kubeadmConfigSpec"),
		}
	case doc.is("cluster.x-k8s.io", "MachineDeployment"), doc.is("cluster.x-k8s.io", "MachinePool"):
		p.Plan.Role, change.Pool, machine = policy.Workers, p.name, spec.get("template.spec")
		version = machine.get("version")
		template = []value{machine.get("infrastructureRef.name"), machine.get("bootstrap.configRef.name"), machine.get("failureDomain")}
		p.removal = &policy.NodeChange{Action: policy.Remove, Role: policy.Workers, Pool: p.name, Source: spec.source()}
	case doc.is("cluster.x-k8s.io", "Cluster") && spec.get("topology").set():
		spec = spec.get("topology")
		machine, version = append(spec.get("workers.machineDeployments").items(), spec.get("controlPlane"))[0], spec.get("version")
		template = []value{spec.get("class").or(spec.get("classRef.name")), spec.get("variables")}
		readTopology(p, spec)
	default:
		return false
	}
	p.name, p.Source, p.ownImage = kind+"/"+p.name, template[0].source(), true
	p.pinKubernetes(in.expand(version))
	p.signs.Names = []string{clusterNameOf(doc)}

	timeout, unit := machine.get("nodeDrainTimeout"), time.Duration(0)
	seconds := machine.get("deletion.nodeDrainTimeoutSeconds")
	if seconds.set() || strings.HasSuffix(doc.get("apiVersion").text(), "/v1beta2") {
		p.Plan.Mode, timeout, unit = policy.V1Beta2, seconds, time.Second
	}
	p.Plan.DrainTimeout, p.Plan.TimeoutKey = p.timeout(timeout, unit), timeout.key

	change.Role = p.Plan.Role
	// Which machines go is the controller's choice, so each is drained and none is lost.
	fewer := policy.NodeChange{Role: change.Role, Pool: change.Pool}
	p.rollsOn("the number of machines", fewer, cmp.Or(spec.get("replicas").text(), "unset")).differs = lowered
	strategy := spec.get("strategy.type").or(spec.get("rolloutStrategy.type")).or(spec.get("rollout.strategy.type"))
	if !strings.EqualFold(strategy.text(), "OnDelete") {
		for i, v := range template {
			template[i] = in.expand(v)
		}
		p.rollsOn("the machine template", change, canonical(template))
		p.rollsOn("the Kubernetes version", change, cmp.Or(p.Plan.Kubernetes, version.text()))
		rollout := spec.get("rolloutAfter").or(spec.get("rollout.after"))
		p.rollsOn("the time of a rollout", change, rollout.text()).differs = func(_, now []string) bool { return now[0] != "" }
	}
	return true
}

// readTopology adds what a topology sets for its control plane and for each pool.
func readTopology(p *Pin, topology value) {
	read := func(set value, change policy.NodeChange) {
		change.Source, change.What = set.source(), "the number of machines"
		fewer := p.rollsOn(change.What, change, cmp.Or(set.get("replicas").text(), "unset"))
		fewer.key, fewer.differs = set.key+change.Pool, lowered
		if change.Role == policy.Workers {
			removal := change
			removal.Action, fewer.removal = policy.Remove, &removal
		}
		change.Action = policy.Replace
		settings := canonical([]value{set.get("class"), set.get("variables"), set.get("failureDomain")})
		p.rollsOn("the machine template", change, settings).key = set.key + change.Pool
	}
	read(topology.get("controlPlane"), policy.NodeChange{Role: policy.ControlPlanes})
	for _, pool := range slices.Concat(p.few(topology.get("workers.machineDeployments")), p.few(topology.get("workers.machinePools"))) {
		read(pool, policy.NodeChange{Role: policy.Workers, Pool: p.name + "-" + pool.get("name").text()})
	}
}

// clusterNameOf is empty for a control plane whose Cluster is in another file.
func clusterNameOf(doc value) string {
	if doc.get("kind").text() == "Cluster" {
		return doc.get("metadata.name").text()
	}
	for _, other := range doc.file.documents() {
		if name := doc.get("metadata.name").text(); other.get("spec.controlPlaneRef.name").text() == name && name != "" {
			return other.get("metadata.name").text()
		}
	}
	return doc.get("spec.clusterName").text()
}
