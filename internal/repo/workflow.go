package repo

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/policy"
)

// Deploy is the Actions jobs that roll and repair the cluster. A job that is not known is the zero Job.
type Deploy struct{ Job, Recovery Job }

// Is reports whether a job in a run, by the name that GitHub gives it, is the deploy job.
func (d Deploy) Is(name string) bool { return d.Job.named(name) && !d.IsRecovery(name) }

// IsRecovery is Is for the recovery job.
func (d Deploy) IsRecovery(name string) bool { return d.Recovery.named(name) }

// Job is a job of a workflow.
type Job struct {
	ID string `json:"id,omitempty"`
	// Name is as the workflow writes it, expressions included.
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// named allows for expressions, and for what GitHub adds after a matrix job and a called workflow.
func (j Job) named(name string) bool {
	parts := expression.Split(j.Name, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	matches, _ := regexp.MatchString(`^`+strings.Join(parts, ".*")+`( \(.*\))?( / .*)?$`, name) // no match if it is too large to compile
	return j.Name != "" && matches
}

// job is a Job with all that it runs.
type job struct {
	Job
	// likelihood is how much it looks like the deploy, of the jobs that run a roller.
	likelihood int
	timeout    value
	steps      []step
}

type step struct {
	commands []command
	timeout  value
	// scope is the environment, and the inputs as "inputs.name".
	scope map[string]value
}

var (
	workflowPath = regexp.MustCompile(`^\.github/workflows/[^/]+\.ya?ml$`)
	actionPath   = regexp.MustCompile(`(^|/)action\.ya?ml$`)
	afterFailure = regexp.MustCompile(`(^|[^!])(failure|cancelled)\(\)|== *'(failure|cancelled)'`)
)

// workflows reads the jobs of a repository's workflows.
type workflows struct {
	files map[string]*file
	// calls counts down, so that actions which call each other cannot go on for ever.
	calls int
}

func jobsIn(files []*file) []job {
	w := workflows{files: map[string]*file{}, calls: 1000}
	for _, f := range files {
		w.files[f.path] = f
	}
	var jobs []job
	for _, f := range files {
		if !workflowPath.MatchString(f.path) {
			continue
		}
		for _, workflow := range f.documents() {
			for id, v := range workflow.get("jobs").fields {
				j := job{Job: Job{id, cmp.Or(v.get("name").text(), id), f.path, v.line}, timeout: v.get("timeout-minutes")}
				j.steps = w.steps(v, within(nil, "", workflow.get("env")), value{})
				for _, sign := range []bool{ // the weightiest first
					!afterFailure.MatchString(v.get("if").text()),
					strings.Contains(workflow.get("on").canonical(), `"merge_group"`),
					v.get("environment").set(),
					!strings.Contains(workflow.get("on").canonical(), `"workflow_call"`),
					production.MatchString(j.ID + " " + j.Name + v.get("environment").canonical()),
				} {
					if j.likelihood *= 2; sign {
						j.likelihood++
					}
				}
				jobs = append(jobs, j)
			}
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return b.likelihood - a.likelihood })
	return jobs
}

// steps flattens a job or a step, through local composite actions and called workflows.
func (w *workflows) steps(v value, scope map[string]value, timeout value) []step {
	scope = within(scope, "", v.get("env"))
	if own, outer := minutes(v.get("timeout-minutes")), minutes(timeout); own.Set && (!outer.Set || own.Value < outer.Value) {
		timeout = v.get("timeout-minutes")
	}
	steps := []step{{commandsOf(v.get("run")), timeout, scope}}
	inner := v.get("steps").items()
	if used, local := strings.CutPrefix(v.get("uses").text(), "./"); local && w.calls > 0 {
		w.calls--
		if f := cmp.Or(w.files[used], w.files[path.Join(used, "action.yml")], w.files[path.Join(used, "action.yaml")]); f != nil {
			for _, doc := range f.documents() {
				scope = within(within(within(scope, "inputs.", doc.get("inputs").or(doc.get("on.workflow_call.inputs"))), "inputs.", v.get("with")), "", doc.get("env"))
				inner = append(inner, doc.get("runs.steps").items()...)
				for _, called := range doc.get("jobs").fields {
					inner = append(inner, called)
				}
			}
		}
	}
	for _, child := range inner {
		steps = append(steps, w.steps(child, scope, timeout)...)
	}
	return steps
}

// within adds the variables of a mapping to a scope. A declared input stands for its default.
func within(outer map[string]value, prefix string, mapping value) map[string]value {
	if !mapping.set() {
		return outer
	}
	scope := map[string]value{}
	maps.Copy(scope, outer)
	for name, v := range mapping.fields {
		if v = v.get("default").or(v); v.text() != "" {
			scope[prefix+name] = resolve(v, outer)
		}
	}
	return scope
}

// minutes is unset where an expression gives the value.
func minutes(v value) policy.Setting {
	if v.file == nil {
		return policy.Setting{}
	}
	s, _ := v.setting(time.Minute)
	return s
}

var (
	scriptPath = regexp.MustCompile(`[\w./-]+\.(sh|bash)\b`)
	mayRoll    = regexp.MustCompile(`ksail|talos|deploy|upgrade|drain|roll`)
)

// scripts are the repository's shell scripts that the step calls, of those that might run a roller.
func (s step) scripts() []string {
	var paths []string
	for _, c := range s.commands {
		if !strings.Contains(c.text, "sh") || !mayRoll.MatchString(c.text) || strings.Contains(c.text, "test") || strings.Contains(c.text, "shellcheck") {
			continue
		}
		for _, script := range scriptPath.FindAllString(c.text, -1) {
			paths = append(paths, path.Clean(script))
		}
	}
	return paths
}

// invocation returns the step of the job that runs a roller, and the command that does.
func (j job) invocation(roller policy.Roller) (step, command, bool) {
	for _, s := range j.steps {
		for _, c := range s.commands {
			if c.runs(roller) {
				return s, c, true
			}
		}
	}
	return step{}, command{}, false
}

// deploys reports whether the job runs the pin's roller, and on no other config than the pin's.
func (j job) deploys(p Pin) bool {
	s, update, runs := j.invocation(p.Plan.Roller)
	if !runs || p.Plan.Roller != policy.KSail || p.config == nil {
		return runs
	}
	config, candidates := "ksail.yaml", []command{update}
	if strings.Contains(update.text, ".sh") { // a wrapper, which adds the flag itself
		candidates = append(slices.Clone(s.commands), update)
	}
	for _, c := range candidates {
		if given := resolve(c.flag("--config"), s.scope); given.set() && strings.Contains(c.text, "ksail") {
			config = path.Clean(given.text())
		}
	}
	return strings.Contains(config, "$") || strings.HasSuffix("/"+p.config.path, "/"+config)
}

// find returns the job that the policy file names. One that no workflow has is known by that name alone.
func find(jobs []job, name string) job {
	for _, j := range jobs {
		if name != "" && (j.ID == name || j.named(name)) {
			return j
		}
	}
	return job{Job: Job{Name: name}}
}

// deployOf picks the job that rolls the pin.
func deployOf(p Pin, jobs []job, named config.Deploy) job {
	if named.Job != "" {
		return find(jobs, named.Job)
	}
	recovery := find(jobs, named.RecoveryJob)
	for _, j := range jobs {
		if j.Job != recovery.Job && j.deploys(p) {
			return j
		}
	}
	return job{}
}

// applyTo gives the pin the job's timeout and the flags that it passes to the roller.
func (j job) applyTo(p *Pin) {
	p.Plan.JobTimeout = minutes(j.timeout)
	if s, c, ok := j.invocation(p.Plan.Roller); ok {
		if limit := minutes(s.timeout); limit.Set {
			p.Plan.JobTimeout = limit
		}
		c.applyTo(p, s.scope)
	}
}
