package repo

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/readiness"
)

// The rules that the repository's files alone can break.
var (
	FileUnreadable = policy.NewRule("file-unreadable")
)

// Pin is a version held in a repository file, with the roll that reaches it.
type Pin struct {
	// Source is where the version is written, or would be.
	policy.Source
	// Layout names the way in which the file holds it.
	Layout string
	// Plan.Target is the version. It is empty where the file sets only the roller's settings.
	Plan policy.Plan

	// config is the file with the roller's settings. The version may come from another, through a variable.
	config *file
	// name tells apart the pins of one file.
	name     string
	rank     int
	standing standing
	// patches is the folder of Talos patches that the roller applies, if it applies any.
	patches  string
	triggers []trigger
	findings []policy.Finding
}

// standing is how surely a pin is the cluster's. The zero standing is sure.
type standing int

const (
	// fallback pins start no roll by themselves, or do not say where they run.
	fallback standing = iota + 1
	local
)

// trigger is something besides the version whose change rolls the nodes.
type trigger struct {
	what   policy.Text
	change policy.Change
	value  string
}

func (p *Pin) rollsOn(what policy.Text, change policy.Change, value string) {
	p.triggers = append(p.triggers, trigger{what, change, value})
}

// ParseVersion returns a version as "v1.13.9". The v is optional, and all three numbers are required.
func ParseVersion(text string) (string, bool) {
	version, err := semver.StrictNewVersion(strings.TrimPrefix(strings.ToLower(text), "v"))
	if err != nil {
		return "", false
	}
	return "v" + version.String(), true
}

// id tells a pin from the others of its revision, and finds it again in another.
type id struct{ layout, file, name string }

func (p Pin) id() id { return id{p.Layout, p.config.path, p.name} }

// pinVersion takes the Talos version from a value, which may be unset.
func (p *Pin) pinVersion(v value) {
	p.Source = v.source()
	version, ok := ParseVersion(v.text())
	switch {
	case v.repeated:
		p.findings = append(p.findings, unreadable(p.Source, policy.Say("%s, or a key above it, is written twice", policy.Quote(v.key))))
	case ok:
		p.Plan.Target = version
	case v.set() && v.canonical() != `""`:
		// The value stays out of the message: it may be a secret in the wrong place.
		p.findings = append(p.findings, unreadable(p.Source, policy.Say("%s is not a version such as v1.13.9, nor a variable that the repository sets to one", policy.Quote(v.key))))
		p.rollsOn("the version", 0, v.canonical())
	}
}

// timeout reads one of the roller's durations, in which a bare number counts in units.
func (p *Pin) timeout(v value, unit time.Duration) policy.Setting {
	s, ok := v.setting(unit)
	if _, err := strconv.Atoi(v.text()); s.Set && unit == time.Second && err != nil { // these keys take no unit
		s, ok = policy.Setting{Source: s.Source}, false
	}
	if !ok {
		form := "a duration with its unit, such as `40m`"
		if unit == time.Second {
			form = "a number of seconds"
		}
		p.findings = append(p.findings, policy.Finding{
			Rule: readiness.DrainTimeoutInvalid, Severity: policy.Unknown, Source: s.Source,
			Message: policy.Say("%s in %s is not one duration, so what will apply is not known.", policy.Quote(v.key), policy.Quote(v.file.path)),
			Remedy:  policy.Say("Write it once, as %s.", form),
		})
	}
	return s
}

// changesFrom says why going from the old pin to this one rolls the nodes.
func (p Pin) changesFrom(old Pin) (reasons []policy.Text, change policy.Change) {
	file := policy.Quote(p.File)
	switch from, to := old.Plan.Target, p.Plan.Target; {
	case from == to || p.unreadable():
	case from == "":
		reasons = append(reasons, policy.Say("%s pins Talos %s", file, policy.Quote(to)))
	case to == "":
		reasons = append(reasons, policy.Say("%s no longer pins Talos %s", file, policy.Quote(from)))
	default:
		reasons = append(reasons, policy.Say("%s moves Talos from %s to %s", file, policy.Quote(from), policy.Quote(to)))
	}
	for _, t := range p.triggers {
		if old.Layout == p.Layout && !slices.Contains(old.triggers, t) {
			reasons, change = append(reasons, policy.Say("%s changes %s", policy.Quote(p.config.path), t.what)), change|t.change
		}
	}
	switch {
	case len(reasons) > 0:
	case p.unreadable() && !old.unreadable():
		reasons = append(reasons, policy.Say("%s cannot be read", file))
	case old.Layout == "" && len(p.triggers) > 0:
		reasons = append(reasons, policy.Say("%s is new, and pins no version", file))
	}
	return reasons, change
}

func (p Pin) unreadable() bool {
	return slices.ContainsFunc(p.findings, func(f policy.Finding) bool { return f.Rule == FileUnreadable })
}
