package repo

import (
	"time"

	"github.com/draingate/draingate/policy"
)

func readRKE1(p *Pin, doc value, _ variables) bool {
	strategy := doc.get("upgrade_strategy").or(doc.get("rancher_kubernetes_engine_config.upgrade_strategy"))
	timeout := strategy.get("node_drain_input.timeout").or(doc.get("rancherKubernetesEngineConfig.upgradeStrategy.nodeDrainInput.timeout"))
	p.Source, p.Plan.DrainTimeout = timeout.source(), p.timeout(timeout, time.Second)
	p.Plan.Drain.Enabled = strategy.get("drain").or(doc.get("rancherKubernetesEngineConfig.upgradeStrategy.drain")).flag()
	return strategy.set() || doc.get("rancherKubernetesEngineConfig").set() || len(doc.all("nodes.address")) > 0 && len(doc.all("nodes.role")) > 0
}

func readProvisioning(p *Pin, doc value, _ variables) bool {
	strategy := doc.get("spec.rkeConfig.upgradeStrategy")
	options, controlPlanes := strategy.get("workerDrainOptions"), strategy.get("controlPlaneDrainOptions")
	if controlPlanes.set() && (!options.set() || !options.get("enabled").on() && controlPlanes.get("enabled").on()) {
		options = controlPlanes
	}
	timeout := options.get("timeout")
	p.Plan.Drain.Enabled = options.get("enabled").flag()
	p.Source, p.Plan.Mode, p.Plan.DrainTimeout = timeout.source(), policy.Provisioning, p.timeout(timeout, time.Second)
	return doc.is("provisioning.cattle.io", "Cluster")
}
