package repo

import (
	"path"
	"regexp"
	"strings"
)

// variables are the values that a pin may refer to as ${name}: talhelper's,
// those that Flux substitutes, and those of the env files behind its ConfigMaps.
type variables map[string][]value

var (
	talenvPath = named("talenv")
	envLine    = regexp.MustCompile(`^(?:export )?(\w+=.*)`)
	// Other variables are left unread, so that changing one costs no survey.
	talosVariable = regexp.MustCompile(`(?i)talos|schematic`)
	reference     = regexp.MustCompile(`^\$\{?(\w+)(?::?[-=]([^}]*))?\}?$`)
)

func variablesIn(files ...*file) variables {
	vars := variables{}
	for _, f := range files {
		talenv := talenvPath.MatchString(f.path)
		add := func(name string, v value) {
			if talenv || talosVariable.MatchString(name) {
				vars[name] = append(vars[name], v)
			}
		}
		switch {
		case path.Ext(f.path) == ".env":
			for _, line := range f.matches(envLine, "") {
				name, text, _ := strings.Cut(line.text(), "=")
				add(name, f.scalar(strings.Trim(text, `"'`), name, line.line))
			}
		case talenv || f.yaml() && (strings.Contains(f.text, "TALOS") || strings.Contains(f.text, "talos")):
			for _, doc := range f.documents() {
				holder := doc.get("spec.postBuild.substitute")
				if talenv {
					holder = doc
				} else if doc.get("kind").text() == "ConfigMap" {
					holder = doc.get("data")
				}
				for name, v := range holder.fields {
					add(name, v)
				}
			}
		}
	}
	return vars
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
	for _, candidate := range vars[match[1]] {
		if shared := sharedFolders(v.file.path, candidate.file.path); shared > nearest {
			best, nearest = candidate, shared
		}
	}
	return best
}

func sharedFolders(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return strings.Count(a[:n], "/")
}
