package repo

import (
	"path"
	"regexp"
	"strings"
)

// variables are the values that a pin may refer to as ${name}: talhelper's,
// Terraform's, those that Flux substitutes, and those of the env files behind its ConfigMaps.
type variables map[string][]value

var (
	talenvPath    = named("talenv")
	envLine       = regexp.MustCompile(`^(?:export )?(\w+=.*)`)
	terraformPath = regexp.MustCompile(`\.(tf|tfvars|tofu)$`)
	// terraformValue matches an assignment of a literal, or a variable's default.
	terraformValue = regexp.MustCompile(`(?m)^[ \t]*(?:(\w+)|variable +"(\w+)" *\{[^}]*?\bdefault)[ \t]*= *"([^"$]*)"`)
	// Other variables are left unread, so that changing one costs no survey.
	talosVariable = regexp.MustCompile(`(?i)talos|schematic`)
	reference     = regexp.MustCompile(`^\$\{?(?:var\.|local\.)?(\w+)(?::?[-=]([^}]*))?\}?$`)
)

func variablesIn(files ...*file) variables {
	vars := variables{}
	for _, f := range files {
		talenv := talenvPath.MatchString(f.path)
		add := func(name string, v value) {
			if (talenv || talosVariable.MatchString(name)) && len(vars[name]) < MaxPins {
				vars[name] = append(vars[name], v)
			}
		}
		switch {
		case path.Ext(f.path) == ".env":
			for _, line := range f.matches(envLine, "") {
				name, text, _ := strings.Cut(line.text(), "=")
				add(name, f.scalar(strings.Trim(text, `"'`), name, line.line))
			}
		case terraformPath.MatchString(f.path) && strings.Contains(f.text, "talos"):
			line, read := 1, 0
			for _, at := range terraformValue.FindAllStringSubmatchIndex(f.text, -1) {
				line, read = line+strings.Count(f.text[read:at[6]], "\n"), at[6]
				name := string(terraformValue.ExpandString(nil, "${1}${2}", f.text, at))
				add(name, f.scalar(f.text[at[6]:at[7]], name, line))
			}
		case talenv || containsAny(f.text, "TALOS", "talos", "SCHEMATIC") && containsAny(f.text, "substitute", "ConfigMap") && f.yaml():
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
		nearness := 2 * sharedFolders(v.file.path, candidate.file.path)
		if path.Ext(candidate.file.path) == ".tfvars" { // over the default beside it
			nearness++
		}
		if nearness > nearest {
			best, nearest = candidate, nearness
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
