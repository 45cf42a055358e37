package repo

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/policy"
)

// Limits on one revision, and on one change.
const (
	MaxFiles      = 20_000
	MaxPins       = 200
	MaxTotalBytes = 128 << 20
)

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

// candidate reports whether a file can bear on a pin.
func (r Reader) candidate(path string) bool {
	return r.named(path) || pinPath.MatchString(path) && !samplePath.MatchString(path) && !strings.HasPrefix(path, ".github/")
}

// wanted reports whether a survey reads a file at first sight.
func (r Reader) wanted(path string, changed bool) bool {
	switch {
	case r.named(path) || workflowPath.MatchString(path):
		return true
	case slices.ContainsFunc(r.declared(path), func(roll config.RollingPath) bool { return len(roll.Keys) > 0 }):
		return true
	case actionPath.MatchString(path) || nodePath.MatchString(path) || taskPath.MatchString(path):
		return !samplePath.MatchString(path)
	}
	return r.candidate(path) && (r.Exhaustive || changed || tellingPath.MatchString(path))
}

// tree is one revision, read.
type tree struct {
	Reader
	paths []string
	// files are those that were read. They leave out the patches of other clusters.
	files   []*file
	pins    []Pin
	ignored []Ignored
	jobs    []job
	// broken are the findings for files that may hold a pin, and excess those for what is past a limit.
	broken, excess []policy.Finding
	shutdown       policy.NodeShutdown
}

// readTree reads a revision in two rounds. Changed is sorted.
func (r Reader) readTree(ctx context.Context, s *shelf, rev string, changed []string) (*tree, error) {
	all, err := s.list(ctx, rev)
	if err != nil {
		return nil, err
	}
	var first, rest []string
	for _, path := range all {
		if _, isChanged := slices.BinarySearch(changed, path); r.wanted(path, isChanged) {
			first = append(first, path)
		} else {
			rest = append(rest, path)
		}
	}
	if err := s.fetch(ctx, first, rev); err != nil {
		return nil, err
	}
	t := &tree{Reader: r, paths: all, files: s.at(rev, first...)}
	workflows, vars := readWorkflows(t.files), variablesIn(t.files...)
	var pins []Pin
	for _, f := range t.files {
		if r.candidate(f.path) {
			pins, t.broken = append(pins, r.pinsIn(f, vars)...), append(t.broken, r.brokenPin(f)...)
		}
	}

	// What the first files point to: the pins' patches, and the jobs' scripts.
	scripts, patches := workflows.scripts(), patchFolders(pins)
	rest = slices.DeleteFunc(rest, func(path string) bool { return !scripts[path] && !patches[patchFolder(path)] })
	if err := s.fetch(ctx, rest, rev); err != nil {
		return nil, err
	}
	t.files = s.at(rev, all...)
	workflows.finish(func(path string) *file { return s.files[File{rev, path}] })
	t.jobs, t.excess = workflows.jobs, workflows.excess()

	t.choose(pins)
	own := patchFolders(t.pins)
	t.files = slices.DeleteFunc(t.files, func(f *file) bool { return patches[patchFolder(f.path)] && !own[patchFolder(f.path)] })
	t.shutdown = shutdownIn(t.files)
	for i := range t.pins {
		t.complete(&t.pins[i])
	}
	return t, nil
}

func patchFolders(pins []Pin) map[string]bool {
	folders := map[string]bool{}
	for _, p := range pins {
		folders[p.patches] = p.patches != ""
	}
	return folders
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
		// If they name none, the path is wrong, and must not let every roll through unjudged.
		prefer("the policy file's `pins` do not name it", named)
	}
	keep("it is a local cluster", func(p Pin) bool { return p.standing != local || slices.Contains(t.Policy.Pins, p.config.path) })
	prefer("another file starts the roll", func(p Pin) bool { return p.standing != fallback })
	if len(pins) > MaxPins {
		t.excess = append(t.excess, unreadable(pins[MaxPins].Source, policy.Say("the repository has more than %d pins", MaxPins)))
		pins = pins[:MaxPins]
	}
	if len(pins) > 1 && len(t.Policy.Pins) == 0 && !slices.ContainsFunc(pins, func(p Pin) bool { return p.Plan.Roller != policy.KSail }) {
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

// complete adds to a pin what the other files say, and then what the policy file does.
func (t *tree) complete(p *Pin) {
	plan := &p.Plan
	plan.Roller = cmp.Or(plan.Roller, t.Policy.Roller, policy.Kubectl)
	plan.Shutdown = t.shutdown
	if p.patches != "" {
		patches := slices.DeleteFunc(slices.Clone(t.files), func(f *file) bool { return !p.applies(f.path) })
		p.triggers = append(p.triggers, disruptionsIn(patches...)...)
	}

	if j := deployOf(*p, t.jobs, t.Policy.Deploy); j.File != "" {
		j.applyTo(p)
	} else if plan.Roller == policy.Talosctl {
		if c, ok := t.task(); ok {
			c.applyTo(p, nil)
		}
	}

	fallBack := func(setting *policy.Setting, key string, value time.Duration) {
		if !setting.Set && value > 0 {
			// A flag's value may be known only when the job runs, and this is how to state it.
			p.findings = slices.DeleteFunc(p.findings, func(f policy.Finding) bool {
				return f.Source == setting.Source && strings.HasPrefix(f.Source.Key, "--")
			})
			*setting = policy.Setting{Value: value, Set: true, Source: t.Policy.Source(key)}
		}
	}
	fallBack(&plan.DrainTimeout, "timeouts.drain", t.Policy.Timeouts.Drain)
	fallBack(&plan.StorageWait, "timeouts.storageWait", t.Policy.Timeouts.StorageWait)
	fallBack(&plan.JobTimeout, "timeouts.job", t.Policy.Timeouts.Job)
	fallBack(&plan.QueueTimeout, "timeouts.queue", t.Policy.Timeouts.Queue)
}

// task returns the command with which a person runs talosctl, if the repository has one.
func (t *tree) task() (command, bool) {
	for _, f := range t.files {
		if !taskPath.MatchString(f.path) {
			continue
		}
		for _, c := range commandsIn(f, 1, f.text) {
			if c.runs(policy.Talosctl) {
				return c, true
			}
		}
	}
	return command{}, false
}
