package repo

import (
	"strconv"
	"strings"
	"time"

	"github.com/draingate/draingate/policy"
)

var (
	_ = register(layout{
		name: "RKE1", roller: policy.Rancher, rank: 70, telling: []string{"rke", "rancher"}, read: readRKE1,
		text: mark(
			`(?m)^(upgrade_strategy|rancher_kubernetes_engine_config|rancherKubernetesEngineConfig):|^kubernetes_version:.*-rancher`+
				`|^ +role: *(\[.*|\n +- )controlplane`,
			"upgrade_strategy", "rancher", "controlplane",
		),
	})
	_ = register(layout{
		name: "Rancher provisioning", roller: policy.Rancher, rank: 71, telling: []string{"rke", "rancher"},
		text: apiGroup("provisioning.cattle.io"), read: readProvisioning,
	})
)

// readRKE1 reads cluster.yml, and the same settings as Rancher's API spells them.
func readRKE1(p *Pin, doc value, in *reading) bool {
	config := doc.get("rancher_kubernetes_engine_config").or(doc.get("rancherKubernetesEngineConfig"))
	listsNodes := doc.all("nodes.address") != nil && doc.all("nodes.role") != nil
	if !config.set() && !doc.get("upgrade_strategy").set() && !listsNodes &&
		!strings.Contains(doc.get("kubernetes_version").text(), "-rancher") {
		return false
	}
	config = config.or(doc)
	strategy := config.get("upgrade_strategy").or(config.get("upgradeStrategy"))
	input := strategy.get("node_drain_input").or(strategy.get("nodeDrainInput"))
	p.Source, p.ownImage = input.get("timeout").source(), true
	p.rancherDrain(&p.Plan, strategy.get("drain"), input)
	p.Plan.Parallel = strategy.get("max_unavailable_worker").or(strategy.get("maxUnavailableWorker")).number()
	p.rancherVersion(in.expand(config.get("kubernetes_version").or(config.get("kubernetesVersion"))))
	p.rollsOn("the kubelet's settings", policy.NodeChange{}, config.get("services.kubelet").canonical(),
		config.get("services.kubeproxy").canonical())
	for _, address := range config.all("nodes.address") {
		p.signs.Machines = append(p.signs.Machines, address.text())
	}
	return true
}

// rancherVersion reads the Kubernetes version. RKE1's kubelets report it without its suffix.
func (p *Pin) rancherVersion(v value) {
	p.rollsOn("the Kubernetes version", policy.NodeChange{}, v.text())
	if kubelet, _, _ := strings.Cut(v.text(), "-rancher"); strings.HasPrefix(kubelet, "v1.") {
		p.signs.Kubernetes = []string{kubelet}
	}
}

// rancherDrain reads drain options, which Rancher spells in three ways.
func (p *Pin) rancherDrain(plan *policy.Plan, enabled, options value) {
	plan.DrainTimeout, plan.TimeoutKey = p.timeout(options.get("timeout"), time.Second), options.get("timeout").key
	plan.Drain = policy.DrainOptions{
		Enabled: new(enabled.on()), Force: options.get("force").flag(), DisableEviction: options.get("disableEviction").flag(),
		IgnoreDaemonSets: options.get("ignore_daemonsets").or(options.get("ignoreDaemonSets")).flag(),
		DeleteEmptyDir:   options.get("delete_local_data").or(options.get("deleteLocalData")).or(options.get("deleteEmptyDirData")).flag(),
	}
	if grace := options.get("grace_period").or(options.get("gracePeriod")).number(); grace > 0 {
		plan.Drain.Grace = new(time.Duration(grace) * time.Second)
	}
}

func readProvisioning(p *Pin, doc value, in *reading) bool {
	if !doc.is("provisioning.cattle.io", "Cluster") {
		return false
	}
	config := doc.get("spec.rkeConfig")
	strategy := config.get("upgradeStrategy")
	workers, controlPlanes := strategy.get("workerDrainOptions"), strategy.get("controlPlaneDrainOptions")
	// The pin shows the workers' drain, unless only the control planes have one.
	first, second := workers, controlPlanes
	if p.Plan.Role = policy.Workers; controlPlanes.set() &&
		(!workers.set() || !workers.get("enabled").on() && controlPlanes.get("enabled").on()) {
		p.Plan.Role, first, second = policy.ControlPlanes, controlPlanes, workers
	}
	p.Source, p.Plan.Mode, p.ownImage, p.signs.Names = first.get("timeout").source(), policy.Provisioning, true, []string{p.name}
	p.Plan.Parallel = strategy.get("workerConcurrency").number()
	other := p.Plan
	p.rancherDrain(&p.Plan, first.get("enabled"), first)
	p.rancherDrain(&other, second.get("enabled"), second)
	p.otherRole = func(plan *policy.Plan) {
		plan.Drain, plan.DrainTimeout, plan.TimeoutKey = other.Drain, other.DrainTimeout, other.TimeoutKey
	}

	p.rancherVersion(in.expand(doc.get("spec.kubernetesVersion")))
	p.rollsOn("the nodes' configuration", policy.NodeChange{},
		config.get("machineGlobalConfig").canonical(), config.get("machineSelectorConfig").canonical(), config.get("registries").canonical())
	for _, pool := range p.few(config.get("machinePools")) {
		name := pool.get("name").text()
		change := policy.NodeChange{Pool: p.name + "-" + name, Role: policy.Workers, Source: pool.source()}
		if pool.get("controlPlaneRole").on() {
			change.Role = policy.ControlPlanes
		}
		change.Undrained = !pool.get("drainBeforeDelete").on()
		fewer := p.rollsOn("the number of machines", change, strconv.Itoa(pool.get("quantity").number()))
		removal := fewer.change
		removal.Action = policy.Remove
		fewer.key, fewer.differs, fewer.removal = name, lowered, &removal
		change.Action = policy.Replace
		p.rollsOn("a pool's machine configuration", change, pool.get("machineConfigRef").canonical()).key = name
	}
	return true
}
