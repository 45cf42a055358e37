package repo

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/policy"
)

// MaxFiles bounds how many files one question may read.
const MaxFiles = 20_000

// Reader answers questions about one repository.
type Reader struct {
	Source Source
	Policy config.Policy
	// Exhaustive looks for pins in every YAML file. Otherwise only files with a
	// telling path, and those that changed, are read.
	Exhaustive bool
}

// Survey is what one revision says about rolling the cluster.
type Survey struct {
	// Pins are this cluster's, the one that leads the roll first.
	Pins []Pin
	// Ignored are the pins that do not count.
	Ignored []Ignored
	// Plan is the roll to judge. With no pins, it holds what the policy file says.
	Plan   policy.Plan
	Deploy Deploy
	// Findings are what could not be read or told apart. Amend adds them to an assessment.
	Findings []policy.Finding
}

// Ignored is a pin that is not this cluster's, and why.
type Ignored struct {
	Pin
	Why policy.Text
}

// Amend adds the survey's findings to an assessment of its Plan, so that nothing unread passes.
func (s Survey) Amend(as policy.Assessment) policy.Assessment {
	as.Findings = slices.Concat(s.Findings, as.Findings)
	slices.SortStableFunc(as.Findings, func(a, b policy.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	as.Verdict = max(as.Verdict, policy.Worst(s.Findings))
	return as
}

// Survey reads a revision.
func (r Reader) Survey(ctx context.Context, rev string) (Survey, error) {
	t, err := r.readTree(ctx, r.newShelf(), rev, nil)
	if err != nil {
		return Survey{}, err
	}
	return t.survey(t.pins, t.broken), nil
}

func (r Reader) newShelf() *shelf { return &shelf{r.Source, map[File]*file{}} }

var (
	// pinPath matches the files that can hold a pin, or a variable that one uses.
	pinPath     = regexp.MustCompile(yamlPath.String() + `|\.(tf|tfvars|tofu|env)$`)
	tellingPath = regexp.MustCompile(`(?i)ksail|talos|tal(env|config)|topf|tuppr|upgrade|omni|rke|rancher|kubelet|shutdown|machine|(^|/)(cluster|plans?|control-?plane|cluster-settings|versions)\.[^/]*$|^[^/]*$`)
	// nodePath matches the files that may configure a node's shutdown, and are not YAML.
	nodePath = regexp.MustCompile(`(logind|kubelet).*\.(conf|json)(\.j2)?$`)
	// taskPath matches the files from which a person runs the roller.
	taskPath   = regexp.MustCompile(`(?i)(^|/)(justfile|\.justfile|makefile|taskfile\.ya?ml)$|talos.*(\.just|\.sh|taskfile\.ya?ml)$`)
	samplePath = regexp.MustCompile(`(^|/)(testdata|fixtures|examples?|samples|vendor|node_modules|\.terraform|\.?archived?)/`)
	production = regexp.MustCompile(`(?i)(^|[^a-z])(prod|production|prd)([^a-z]|$)`)
)

// named reports whether the policy file says that a file holds this cluster's pin.
func (r Reader) named(path string) bool {
	return matchesAny(r.Policy.Pins, path) || slices.ContainsFunc(r.Policy.Rolls, func(roll config.RollingPath) bool {
		return roll.Version != "" && doublestar.MatchUnvalidated(roll.Path, path)
	})
}

func matchesAny(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
}

// candidate reports whether a file can bear on a pin.
func (r Reader) candidate(path string) bool {
	return r.named(path) || pinPath.MatchString(path) && !samplePath.MatchString(path) && !strings.HasPrefix(path, ".github/")
}

// tree is one revision, read.
type tree struct {
	Reader
	files   []*file
	pins    []Pin
	ignored []Ignored
	// broken are the findings for files that may hold a pin.
	broken []policy.Finding
	jobs   []job
}

func (r Reader) readTree(ctx context.Context, s *shelf, rev string, changed []string) (*tree, error) {
	all, err := r.Source.List(ctx, rev)
	if err != nil {
		return nil, fmt.Errorf("listing the repository's files: %w", err)
	}
	slices.Sort(all)
	paths := slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		_, isChanged := slices.BinarySearch(changed, path)
		switch {
		case r.named(path) || workflowPath.MatchString(path):
			return false
		case actionPath.MatchString(path) || nodePath.MatchString(path) || taskPath.MatchString(path):
			return samplePath.MatchString(path)
		}
		return !r.candidate(path) || !r.Exhaustive && !isChanged && !tellingPath.MatchString(path)
	})
	if len(paths) > MaxFiles {
		return nil, fmt.Errorf("the repository has %d files that may hold a pin, and the limit is %d", len(paths), MaxFiles)
	}
	if err := s.fetch(ctx, paths, rev); err != nil {
		return nil, err
	}
	t := &tree{Reader: r, files: s.at(rev, paths...)}
	t.jobs = jobsIn(t.files)
	vars := variablesIn(t.files...)
	var pins []Pin
	for _, f := range t.files {
		if r.candidate(f.path) {
			pins, t.broken = append(pins, r.pinsIn(f, vars)...), append(t.broken, r.brokenPin(f)...)
		}
	}

	// What the first files point to: the pins' patches, and the jobs' scripts.
	scripts := map[string]bool{}
	for _, j := range t.jobs {
		for _, step := range j.steps {
			for _, script := range step.scripts() {
				scripts[script] = true
			}
		}
	}
	further := slices.DeleteFunc(all, func(path string) bool {
		_, read := slices.BinarySearch(paths, path)
		return read || !scripts[path] && !slices.ContainsFunc(pins, func(p Pin) bool { return p.applies(path) })
	})
	if err := s.fetch(ctx, further, rev); err != nil {
		return nil, err
	}
	t.files = append(t.files, s.at(rev, further...)...)
	for _, j := range t.jobs {
		for i, step := range j.steps {
			for _, script := range s.at(rev, step.scripts()...) {
				j.steps[i].commands = append(j.steps[i].commands, commandsIn(script, 1, script.text)...)
			}
		}
	}

	t.choose(pins)
	for i := range t.pins {
		t.complete(&t.pins[i])
	}
	return t, nil
}

// pinsIn returns a file's pins, as far as that file and the variables say.
func (r Reader) pinsIn(f *file, vars variables) []Pin {
	var pins []Pin
	for _, roll := range r.Policy.Rolls {
		if roll.Version == "" || !doublestar.MatchUnvalidated(roll.Path, f.path) {
			continue
		}
		for _, doc := range f.documents() {
			for _, version := range doc.all(roll.Version) {
				p := Pin{Layout: "declared", config: f, name: fmt.Sprint(roll.Version, len(pins)), rank: -1}
				p.pinVersion(vars.expand(version))
				pins = append(pins, p)
			}
		}
	}
	for rank, l := range layouts {
		if len(pins) > 0 || !l.claims(f) {
			continue
		}
		blank := Pin{Layout: l.name, Plan: policy.Plan{Roller: l.roller}, config: f, rank: rank}
		if f.template() {
			blank.standing = fallback // what it renders to is the pin
		}
		if l.scan != nil {
			if l.scan(&blank, f) {
				pins = append(pins, blank)
			}
			continue
		}
		for _, doc := range f.documents() {
			p := blank
			if p.name = doc.get("metadata.name").text(); l.read(&p, doc, vars) {
				pins = append(pins, p)
			}
		}
	}
	return pins
}

// brokenPin returns the finding for a file that looks like a pin's and cannot be parsed.
func (r Reader) brokenPin(f *file) []policy.Finding {
	claimed := slices.ContainsFunc(layouts, func(l layout) bool { return l.read != nil && l.claims(f) })
	switch {
	case r.named(f.path):
		claimed = claimed || f.yaml() && !slices.ContainsFunc(layouts, func(l layout) bool { return l.scan != nil && l.claims(f) })
	case len(r.Policy.Pins) > 0 || f.template() || localProvider.MatchString(f.text):
		claimed = false
	}
	if claimed || talenvPath.MatchString(f.path) && !f.template() {
		if finding, broken := f.broken(); broken {
			return []policy.Finding{finding}
		}
	}
	return nil
}

// choose keeps the pins that are this cluster's.
func (t *tree) choose(pins []Pin) {
	keep := func(why policy.Text, counts func(Pin) bool) {
		pins = slices.DeleteFunc(pins, func(p Pin) bool {
			if !counts(p) {
				t.ignored = append(t.ignored, Ignored{p, why})
			}
			return !counts(p)
		})
	}
	prefer := func(why policy.Text, better func(Pin) bool) {
		if slices.ContainsFunc(pins, better) {
			keep(why, better)
		}
	}
	named := func(p Pin) bool { return t.named(p.File) || t.named(p.config.path) }
	if len(t.Policy.Pins) > 0 {
		keep("the policy file's `pins` do not name it", named)
	}
	keep("it is a local cluster", func(p Pin) bool { return p.standing != local || slices.Contains(t.Policy.Pins, p.config.path) })
	prefer("another file starts the roll", func(p Pin) bool { return p.standing != fallback })
	if ksail := slices.IndexFunc(pins, func(p Pin) bool { return p.Plan.Roller == policy.KSail }); ksail >= 0 && len(t.Policy.Pins) == 0 {
		// Of several KSail clusters, those that the likeliest deploy jobs update.
		likeliest := 0
		for _, p := range pins {
			likeliest = max(likeliest, deployOf(p, t.jobs, t.Policy.Deploy).likelihood)
		}
		prefer("the deploy job updates another cluster", func(p Pin) bool {
			j := deployOf(p, t.jobs, t.Policy.Deploy)
			return j.deploys(p) && j.likelihood == likeliest
		})
	}
	notProduction := func(p Pin) int {
		if production.MatchString(p.config.path) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(pins, func(a, b Pin) int { return cmp.Or(a.rank-b.rank, notProduction(a)-notProduction(b)) })
	t.pins = pins
}

// complete adds to a pin what the other files say.
func (t *tree) complete(p *Pin) {
	plan := &p.Plan
	plan.Roller = cmp.Or(plan.Roller, t.Policy.Roller, policy.Kubectl)
	plan.Exceptions = t.Policy.Exceptions()

	var patches, nodeFiles []*file
	for _, f := range t.files {
		if p.applies(f.path) {
			patches = append(patches, f)
		}
		if p.applies(f.path) || !slices.ContainsFunc(t.ignored, func(other Ignored) bool { return other.applies(f.path) }) {
			nodeFiles = append(nodeFiles, f)
		}
	}
	plan.Shutdown = shutdownIn(nodeFiles)
	if p.patches != "" {
		p.triggers = append(p.triggers, disruptionsIn(patches...)...)
	}

	if j := deployOf(*p, t.jobs, t.Policy.Deploy); j.File != "" {
		j.applyTo(p)
	} else if c, ok := t.task(plan.Roller); ok && plan.Roller == policy.Talosctl {
		c.applyTo(p, nil)
	}

	for key, setting := range map[string]struct {
		into  *policy.Setting
		value time.Duration
	}{
		"timeouts.drain": {&plan.DrainTimeout, t.Policy.Timeouts.Drain}, "timeouts.storageWait": {&plan.StorageWait, t.Policy.Timeouts.StorageWait},
		"timeouts.job": {&plan.JobTimeout, t.Policy.Timeouts.Job}, "timeouts.queue": {&plan.QueueTimeout, t.Policy.Timeouts.Queue},
	} {
		if !setting.into.Set && setting.value > 0 {
			*setting.into = policy.Setting{Value: setting.value, Set: true, Source: t.Policy.Source(key)}
			p.findings = slices.DeleteFunc(p.findings, func(f policy.Finding) bool { return key == "timeouts.drain" && f.Source.Key == "--drain-timeout" })
		}
	}
}

// task returns the command with which a person runs the roller, if the repository has one.
func (t *tree) task(roller policy.Roller) (command, bool) {
	for _, f := range t.files {
		if !taskPath.MatchString(f.path) {
			continue
		}
		for _, c := range commandsIn(f, 1, f.text) {
			if c.runs(roller) {
				return c, true
			}
		}
	}
	return command{}, false
}

// survey makes one roll of some pins.
func (t *tree) survey(rolling []Pin, findings []policy.Finding) Survey {
	s := Survey{Pins: t.pins, Ignored: t.ignored, Findings: findings}
	var lead Pin
	if len(rolling) > 0 {
		lead = rolling[0]
	} else {
		t.complete(&lead)
		rolling = []Pin{lead}
	}
	s.Plan = lead.Plan
	s.Deploy = Deploy{deployOf(lead, t.jobs, t.Policy.Deploy).Job, find(t.jobs, t.Policy.Deploy.RecoveryJob).Job}

	var others []policy.Text
	for _, p := range rolling {
		s.Findings = append(s.Findings, p.findings...)
		if p.Layout != lead.Layout || p.Source == lead.Source && p.name == lead.name {
			continue
		}
		// Plans for different groups of nodes are judged as one roll of them all.
		if !reflect.DeepEqual(p.Plan.Selector, lead.Plan.Selector) {
			s.Plan.Selector = nil
		}
		if !s.Plan.Behaviour().Drain.Enabled {
			s.Plan.Drain, s.Plan.DrainTimeout = p.Plan.Drain, p.Plan.DrainTimeout
		}
		if p.Plan.Target != lead.Plan.Target || p.Plan.DrainLimit() != lead.Plan.DrainLimit() {
			others = append(others, policy.Quote(p.File))
		}
	}
	if len(others) > 0 {
		s.Findings = append(s.Findings, policy.Finding{
			Rule: PinsAmbiguous, Severity: policy.Note, Source: lead.Source,
			Message: policy.Say("The roll is judged by %s; the version or drain timeout differs in %s", policy.Quote(lead.File), policy.List(others)),
			Remedy:  "Name this cluster's files under `pins` in the policy file.",
		})
	}
	for _, glob := range t.Policy.Pins {
		holds := func(p Pin) bool {
			return matchesAny([]string{glob}, p.File) || matchesAny([]string{glob}, p.config.path)
		}
		if !slices.ContainsFunc(t.pins, holds) && len(t.broken) == 0 {
			s.Findings = append(s.Findings, policy.Finding{
				Rule: FileUnreadable, Severity: policy.Unknown, Source: t.Policy.Source("pins"),
				Message: policy.Say("The policy file looks for a pin in %s, and there is none", policy.Quote(glob)),
				Remedy:  "Correct the path. For a layout that draingate does not know, give the key as `version` under `rolls`.",
			})
		}
	}
	return s
}
