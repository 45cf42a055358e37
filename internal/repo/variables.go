package repo

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// variables are the values that a pin may refer to as ${name}: talhelper's, those that
// Flux substitutes, those of the env files behind its ConfigMaps, and a template's.
type variables map[string][]value

var (
	talenvPath = named(`talenv(\.[\w-]+)?`)
	// Other variables are left unread, so that changing one costs no survey.
	talosVariable      = regexp.MustCompile(`(?i)talos|schematic|(^|_)os_?version`)
	kubernetesVariable = regexp.MustCompile(`(?i)^(kube(rnetes|let)?|k8s)_?version$`)
	topLevelVariable   = mark(`(?im)^talos_version:`, "talos_version:", "TALOS_VERSION:")
	innerReference     = regexp.MustCompile(`\$\{\w+\}`)
	reference          = regexp.MustCompile(`^v?\$\{?(\w+)(?::?[-=]([^}]*))?\}?$`)
)

func variablesIn(files ...*file) variables {
	vars := variables{}
	for _, f := range files {
		talenv := strings.Contains(f.path, "talenv") && talenvPath.MatchString(f.path)
		whole := talenv || strings.HasSuffix(f.path, ".env") || topLevelVariable.in(f.text) && f.yaml()
		mentions := containsAny(f.text, "substitute", "ConfigMap") &&
			containsAny(f.text, "TALOS", "talos", "SCHEMATIC", "KUBERNETES_VERSION", "OS_VERSION")
		if !whole && (!mentions || !f.yaml()) {
			continue
		}
		for _, doc := range f.documents() {
			holder := doc.get("spec.postBuild.substitute")
			if whole {
				holder = doc
			} else if doc.get("kind").text() == "ConfigMap" {
				holder = doc.get("data")
			}
			for name, v := range holder.fields {
				wanted := talenv || talosVariable.MatchString(name) || kubernetesVariable.MatchString(name)
				if wanted && v.text() != "" && len(vars[spelling(name)]) < MaxPins && len(vars) < 10*MaxPins {
					vars[spelling(name)] = append(vars[spelling(name)], v)
				}
			}
		}
	}
	return vars
}

// spelling is the same for talos_version, talosVersion and TALOS_VERSION, between which task runners pass a value on.
func spelling(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// fingerprint leaves out Kubernetes' patch version, which decides nothing on Talos.
func (vars variables) fingerprint() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		for _, v := range vars[name] {
			if kubernetesVariable.MatchString(name) {
				fmt.Fprintln(&text, name, minorOf(v.text()))
			} else {
				fmt.Fprintln(&text, name, v.text())
			}
		}
	}
	return text.String()
}

// expand replaces a reference with the value that is set nearest to it, else with its default.
func (vars variables) expand(v value) value {
	match := reference.FindStringSubmatch(v.text())
	if match == nil {
		return v
	}
	best, nearest := v, -1
	if match[2] != "" {
		best = v.file.scalar(match[2], v.key, v.line)
	}
	for _, candidate := range vars[spelling(match[1])] {
		if nearness := sharedFolders(v.file.path, candidate.file.path); nearness > nearest {
			best, nearest = candidate, nearness
		}
	}
	return best
}

// substitute expands the references within a text.
func (vars variables) substitute(v value) string {
	const most = 1000
	if len(v.text()) > most {
		return v.text()
	}
	return innerReference.ReplaceAllStringFunc(v.text(), func(name string) string {
		if text := vars.expand(v.file.scalar(name, v.key, v.line)).text(); len(text) <= most {
			return text
		}
		return name
	})
}

func sharedFolders(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return strings.Count(a[:n], "/")
}
