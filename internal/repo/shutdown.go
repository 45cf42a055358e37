package repo

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/draingate/draingate/policy"
)

const (
	graceKey    = "shutdownGracePeriod"
	criticalKey = "shutdownGracePeriodCriticalPods"
	groupsKey   = "shutdownGracePeriodByPodPriority"
	inhibitKey  = "InhibitDelayMaxSec"
)

// shutdownIn reads the kubelet's graceful shutdown. As with patches, a later
// file's setting replaces an earlier one's. Where Talos is configured, other kubelets are not this cluster's.
func shutdownIn(files []*file) policy.NodeShutdown {
	var plain, talos policy.NodeShutdown
	for _, f := range files {
		if strings.Contains(f.text, inhibitKey) {
			plain.InhibitDelays = append(plain.InhibitDelays, inhibitDelay(f)...)
		}
		if !strings.Contains(f.text, graceKey) {
			continue
		}
		for _, v := range withInlineDocuments(f.documents()) {
			switch kind := v.get("kind").text(); {
			case kind == "KubeletConfig":
				talos.Talos = readShutdown(&talos, v.get("config")) || talos.Talos
			case v.get("path").text() == "/machine/kubelet/extraConfig":
				talos.Talos = readShutdown(&talos, v.get("value")) || talos.Talos
			case kind == "KubeletConfiguration" || v.key == "" && strings.Contains(f.path, "kubelet") && !v.get("machine").set():
				readShutdown(&plain, v)
			default:
				talos.Talos = readShutdown(&talos, v.get("machine.kubelet.extraConfig")) || talos.Talos
			}
		}
	}
	if talos.Talos {
		return talos
	}
	return plain
}

// withInlineDocuments returns every mapping in the documents, and in the
// documents that they hold as text, as talhelper's patches and cloud-init's files are held.
func withInlineDocuments(documents []value) []value {
	const mostInline = 50
	var mappings, inline []value
	var walk func(v value)
	walk = func(v value) {
		if v.node.Kind == yaml.MappingNode {
			mappings = append(mappings, v)
		} else if v.node.Style&yaml.LiteralStyle != 0 && strings.Contains(v.node.Value, graceKey) && len(inline) < mostInline {
			inline = append(inline, v)
		}
		for child := range v.children {
			walk(child)
		}
	}
	for _, doc := range documents {
		walk(doc)
	}
	for _, text := range slices.Clone(inline) {
		for _, doc := range text.inline() {
			walk(doc)
		}
	}
	return mappings
}

// readShutdown reports whether the kubelet configuration says anything of shutdown.
func readShutdown(into *policy.NodeShutdown, config value) bool {
	grace, _ := config.get(graceKey).setting(0)
	if grace.Set {
		into.Grace = grace
	}
	critical, _ := config.get(criticalKey).setting(0)
	if critical.Set {
		into.CriticalGrace = critical
	}
	groups := config.get(groupsKey).items()
	if len(groups) > 0 {
		into.Groups = nil
	}
	for _, group := range groups {
		period, _ := group.get("shutdownGracePeriodSeconds").setting(time.Second)
		priority := min(max(group.get("priority").number(), math.MinInt32), math.MaxInt32)
		into.Groups = append(into.Groups, policy.ShutdownGroup{Priority: int32(priority), Grace: period})
	}
	return grace.Set || critical.Set || len(groups) > 0
}

var (
	inhibitLine  = regexp.MustCompile(`^\s*` + inhibitKey + `\s*=(.*)`)
	systemdUnits = strings.NewReplacer(
		" ", "", "infinity", "87600h", "seconds", "s", "second", "s", "sec", "s",
		"minutes", "m", "minute", "m", "min", "m", "hours", "h", "hour", "h", "hr", "h",
	)
)

// inhibitDelay returns a logind file's delay, if it sets one. The last line that does counts.
func inhibitDelay(f *file) []policy.Setting {
	for _, line := range slices.Backward(f.matches(inhibitLine, inhibitKey)) {
		if delay, ok := f.scalar(systemdUnits.Replace(line.text()), inhibitKey, line.line).setting(time.Second); ok {
			return []policy.Setting{delay}
		}
	}
	return nil
}
