package repo

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/policy"
)

// layout is one way for a repository to hold a pin.
type layout struct {
	name string
	// roller is empty where draingate does not model the tool. The policy file's then applies.
	roller policy.Roller
	// A file is worth parsing when its path or its text matches. If it then
	// cannot be parsed, it is taken to be of this layout.
	path, text *regexp.Regexp
	// read fills in a pin from a document, and reports whether the document is one.
	read func(p *Pin, doc value, vars variables) bool
	// scan stands in for read where the file is not YAML.
	scan func(p *Pin, f *file) bool
}

// layouts are in order of preference: where a repository has several, a roller that starts by itself comes first.
var layouts = []layout{
	{name: "KSail", roller: policy.KSail, path: named(`ksail([.-][^/]*)?`), text: apiGroup("ksail.io"), read: readKSail},
	{name: "tuppr", roller: policy.Tuppr, text: kind("TalosUpgrade"), read: readTuppr},
	{name: "system-upgrade-controller", roller: policy.SystemUpgradeController, text: apiGroup("upgrade.cattle.io"), read: readUpgradePlan},
	{name: "topf", roller: policy.Talosctl, path: named("topf"), read: readNodeList},
	{name: "talhelper", roller: policy.Talosctl, path: named(`talconfig([.-][^/]*)?`), read: readNodeList},
	{name: "Omni", text: regexp.MustCompile(`(?ms)^kind: *["']?Cluster\b.*^talos:|^talos:.*^kind: *["']?Cluster\b`), read: readOmni},
	{name: "Cluster API", text: kind("TalosControlPlane"), read: readClusterAPI},
	{name: "Terraform", path: regexp.MustCompile(`\.(tf|tfvars|tofu)$`), scan: scanTerraform},
	{name: "RKE1", roller: policy.Rancher, text: regexp.MustCompile(`(?m)^ *(upgrade_strategy|rancher_kubernetes_engine_config|rancherKubernetesEngineConfig):|^ +role:(.*|\s+- )controlplane`), read: readRKE1},
	{name: "Rancher provisioning", roller: policy.Rancher, text: apiGroup("provisioning.cattle.io"), read: readProvisioning},
	{name: "machine config", roller: policy.Talosctl, text: regexp.MustCompile(`(?m)^machine:|UnattendedInstallConfig`), scan: scanMachineConfig},
}

func named(stem string) *regexp.Regexp {
	return regexp.MustCompile(`(^|/)` + stem + `\.ya?ml(\.j2)?$`)
}

func apiGroup(group string) *regexp.Regexp {
	return regexp.MustCompile(`apiVersion["']?:\s*["']?` + regexp.QuoteMeta(group) + `/`)
}

func kind(name string) *regexp.Regexp {
	return regexp.MustCompile(`kind["']?:\s*["']?` + name + `\b`)
}

func (l layout) claims(f *file) bool {
	return l.path != nil && l.path.MatchString(f.path) || l.text != nil && f.yaml() && l.text.MatchString(f.text)
}

var (
	localProvider = regexp.MustCompile(`(?im)^\s+provider:\s*["']?(docker|kubernetes)["']?\s*(#.*)?$`)
	localName     = regexp.MustCompile(`(^|/)ksail([.-](local|dev|test|ci))?\.ya?ml$`)
)

func readKSail(p *Pin, doc value, vars variables) bool {
	cluster := doc.get("spec.cluster")
	talos, hetzner := cluster.get("talos"), doc.get("spec.provider.hetzner")
	distribution := cluster.get("distribution").text()
	if !doc.is("ksail.io", "Cluster") || !strings.EqualFold(distribution, "Talos") && (distribution != "" || !talos.set()) {
		return false
	}
	switch strings.ToLower(cluster.get("provider").text()) {
	case "docker", "kubernetes":
		p.standing = local
	case "": // Docker, unless a flag says otherwise
		if localName.MatchString(doc.file.path) && !hetzner.set() {
			p.standing = fallback
		}
	}
	p.pinVersion(vars.expand(talos.get("version")))
	p.Plan.Kubernetes, _ = ParseVersion(cluster.get("kubernetesVersion").text())
	p.Plan.DrainTimeout = p.timeout(talos.get("drainTimeout"), 0)
	p.Plan.StorageWait = p.timeout(talos.get("storageHealthTimeout"), 0)
	p.patches = path.Join(doc.file.dir(), cmp.Or(cluster.get("distributionConfig").text(), "talos"))

	// A schematic takes the place of the extensions.
	extensions := slices.Compact(slices.Sorted(slices.Values(talos.get("extensions").texts())))
	p.rollsOn("the boot image", policy.Reboot|policy.NewImage, cmp.Or(talos.get("schematicId").text(), strings.Join(extensions, " ")))
	const defaultServerType = "cx23"
	p.rollsOn("the workers' server type", policy.Reboot, cmp.Or(hetzner.get("workerServerType").text(), defaultServerType))
	p.rollsOn("the control planes' server type", policy.Reboot, cmp.Or(hetzner.get("controlPlaneServerType").text(), defaultServerType))
	return true
}

var storageKind = regexp.MustCompile(`longhorn\.io|ceph\.rook\.io`)

func readTuppr(p *Pin, doc value, vars variables) bool {
	if !doc.is("tuppr.home-operations.com", "TalosUpgrade") {
		return false
	}
	spec := doc.get("spec")
	p.pinVersion(vars.expand(spec.get("talos.version")))
	p.Plan.Selector, p.Plan.Parallel = spec.get("nodeSelector").selector(), spec.get("parallelism").number()
	p.rollsOn("which nodes it upgrades", 0, spec.get("nodeSelector").canonical())

	// Early releases have no `enabled`: the block alone turns the drain on.
	drain := spec.get("drain")
	if drain.get("enabled").on() || drain.set() && !drain.get("enabled").set() || spec.get("policy.waitForVolumeDetach").on() {
		p.Plan.Mode, p.Plan.Drain.DisableEviction = policy.OwnDrain, drain.get("disableEviction").flag()
	} else if spec.get("policy.nodrain").on() {
		p.Plan.Drain.Enabled = new(false)
	}

	p.Plan.StorageWait.Source = spec.get("healthChecks").source()
	for _, check := range spec.get("healthChecks").items() {
		if storageKind.MatchString(check.get("apiVersion").text()) {
			if p.Plan.StorageWait = p.timeout(check.get("timeout"), 0); !p.Plan.StorageWait.Set {
				p.Plan.StorageWait.Value, p.Plan.StorageWait.Set = 10*time.Minute, true
			}
		}
	}
	return true
}

var (
	upgradesKubernetes = regexp.MustCompile(`upgrade-k8s|k3s|rke2|^(kubernetes|k8s|kubelet)(-upgrade|-plan)? `)
	upgradesTalos      = regexp.MustCompile(`(?i)talos|siderolabs|/tnu\b`)
)

func readUpgradePlan(p *Pin, doc value, vars variables) bool {
	if !doc.is("upgrade.cattle.io", "Plan") {
		return false
	}
	spec := doc.get("spec")
	drain, version := spec.get("drain"), vars.expand(spec.get("version"))
	// A Plan for Kubernetes has the same shape, so go by what it runs.
	runs := p.name + " " + spec.get("upgrade").canonical() + version.text()
	switch {
	case !upgradesKubernetes.MatchString(runs) && upgradesTalos.MatchString(runs+spec.get("version").text()+path.Base(doc.file.path)):
		p.pinVersion(version)
		p.rollsOn("its channel", policy.Reboot, spec.get("channel").text())
	case drain.set():
		p.Source = version.source()
		p.rollsOn("the version of a plan that drains", policy.Reboot, version.text()+spec.get("channel").text())
	default:
		return false
	}
	p.Plan.Selector, p.Plan.Parallel = spec.get("nodeSelector").selector(), spec.get("concurrency").number()
	p.rollsOn("which nodes it upgrades", 0, spec.get("nodeSelector").canonical())
	p.Plan.DrainTimeout = p.timeout(drain.get("timeout"), time.Nanosecond)
	p.Plan.NodeDeadline = p.timeout(spec.get("jobActiveDeadlineSecs"), time.Second)
	p.Plan.Drain = policy.DrainOptions{
		Enabled: new(drain.set()), Force: drain.get("force").flag(), IgnoreDaemonSets: drain.get("ignoreDaemonSets").flag(),
		DeleteEmptyDir:  drain.get("deleteEmptydirData").or(drain.get("deleteLocalData")).flag(),
		DisableEviction: drain.get("disableEviction").flag(), Pods: drain.get("podSelector").selector(),
	}
	if grace := p.timeout(drain.get("gracePeriod"), time.Second); grace.Value > 0 {
		p.Plan.Drain.Grace = &grace.Value
	}
	return true
}

// readNodeList reads talhelper's and topf's files, which agree on these keys.
func readNodeList(p *Pin, doc value, vars variables) bool {
	if !doc.get("talosVersion").set() {
		return false
	}
	p.pinVersion(vars.expand(doc.get("talosVersion")))
	p.Plan.Kubernetes, _ = ParseVersion(vars.expand(doc.get("kubernetesVersion")).text())
	// Adding a node of a kind that is already there changes no image.
	var images []string
	for _, holder := range []string{"", "nodes.", "controlPlane.", "worker."} {
		for _, key := range []string{"schematicId", "schematic", "talosImageURL"} {
			for _, image := range doc.all(holder + key) {
				images = append(images, vars.expand(image).canonical())
			}
		}
	}
	slices.Sort(images)
	p.rollsOn("the boot image", policy.Reboot, strings.Join(slices.Compact(images), " "))
	return true
}

func readOmni(p *Pin, doc value, vars variables) bool {
	if doc.get("kind").text() != "Cluster" || doc.get("apiVersion").set() || !doc.get("talos.version").set() {
		return false
	}
	p.name = doc.get("name").text()
	p.pinVersion(vars.expand(doc.get("talos.version")))
	p.Plan.Kubernetes, _ = ParseVersion(doc.get("kubernetes.version").text())
	p.rollsOn("the boot image", policy.Reboot, doc.get("systemExtensions").canonical())
	return true
}

// readClusterAPI finds no version: the machine template holds an image, and spec.version is Kubernetes.
func readClusterAPI(p *Pin, doc value, _ variables) bool {
	template := doc.get("spec.infrastructureTemplate.name")
	p.Source = template.source()
	p.rollsOn("the machine template", policy.Reboot, template.text())
	return doc.is("controlplane.cluster.x-k8s.io", "TalosControlPlane")
}

func readRKE1(p *Pin, doc value, _ variables) bool {
	strategy := doc.get("upgrade_strategy").or(doc.get("rancher_kubernetes_engine_config.upgrade_strategy"))
	timeout := strategy.get("node_drain_input.timeout").or(doc.get("rancherKubernetesEngineConfig.upgradeStrategy.nodeDrainInput.timeout"))
	p.Source, p.Plan.DrainTimeout = timeout.source(), p.timeout(timeout, time.Second)
	return strategy.set() || doc.get("rancherKubernetesEngineConfig").set() || len(doc.all("nodes.address")) > 0 && len(doc.all("nodes.role")) > 0
}

func readProvisioning(p *Pin, doc value, _ variables) bool {
	strategy := doc.get("spec.rkeConfig.upgradeStrategy")
	timeout := strategy.get("workerDrainOptions.timeout")
	if !strategy.get("workerDrainOptions").set() {
		timeout = timeout.or(strategy.get("controlPlaneDrainOptions.timeout"))
	}
	p.Source, p.Plan.Mode, p.Plan.DrainTimeout = timeout.source(), policy.Provisioning, p.timeout(timeout, time.Second)
	return doc.is("provisioning.cattle.io", "Cluster")
}

var installerImage = regexp.MustCompile(`\bimage["']?\s*[:=].*installer\b.*:(v\d+\.\d+\.\d+[\w.-]*)`)

// scanTerraform goes by the installer image, since talos_version only picks the config format.
func scanTerraform(p *Pin, f *file) bool {
	images := f.matches(installerImage, "image")
	if len(images) == 0 || !upgradesTalos.MatchString(f.text) {
		return false
	}
	p.pinVersion(images[0])
	p.rollsOn("another machine's version", policy.Reboot, strings.Join(otherVersions(images), " "))
	return true
}

func otherVersions(images []value) []string {
	var others []string
	for _, image := range images {
		if image.text() != images[0].text() {
			others = append(others, image.text())
		}
	}
	return others
}

// scanMachineConfig reads the text, since these files are often templates.
func scanMachineConfig(p *Pin, f *file) bool {
	images := f.matches(installerImage, "image")
	if len(images) == 0 {
		return false
	}
	p.pinVersion(images[0])
	p.standing = fallback
	return true
}
