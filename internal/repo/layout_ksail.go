package repo

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
)

var (
	otherDistributions = []string{"vanilla", "k3s", "vcluster", "kwok", "eks", "gke", "aks"}

	localProvider = mark(`(?im)^\s+provider:\s*["']?(docker|kubernetes)["']?\s*(#.*)?$`, "ksail.io")
	localName     = regexp.MustCompile(`(^|/)ksail([.-](local|dev|test|ci))?\.ya?ml$`)
)

func readKSail(p *Pin, doc value, vars variables) bool {
	cluster := doc.get("spec.cluster")
	talos, hetzner := cluster.get("talos"), doc.get("spec.provider.hetzner")
	// A Talos block is enough, so that a slip in the header cannot hide a pin.
	distribution := strings.ToLower(cluster.get("distribution").text())
	if distribution != "talos" && (!talos.set() || slices.Contains(otherDistributions, distribution)) {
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
