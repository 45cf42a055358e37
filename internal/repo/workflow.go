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

// job is a Job with all that it runs.
type job struct {
	Job
	// likelihood is how much it looks like the deploy, of the jobs that run a roller.
	likelihood int
	// afterFailure is set when it runs only once another job has failed.
	afterFailure bool
	timeout      value
	steps        []step
	invocations  map[policy.Roller]invocation
}

type step struct {
	commands []command
	timeout  value
	scope    *scope
}

var (
	workflowPath = regexp.MustCompile(`^\.github/workflows/[^/]+\.ya?ml$`)
	actionPath   = regexp.MustCompile(`(^|/)action\.ya?ml$`)
	afterFailure = regexp.MustCompile(`(^|[^!])(failure|cancelled)\(\)|== *'(failure|cancelled)'`)
)

const (
	maxJobs = 2000
	// maxWorkflowBytes bounds the scripts of all jobs, counting an action or a file each time that it is called.
	maxWorkflowBytes = 16 << 20
)

// workflows reads the jobs of a repository's workflows.
type workflows struct {
	files map[string]*file
	// jobs come likeliest first.
	jobs  []job
	spent int
}

// afford reports whether there is room for more. Actions that call each other would otherwise go on for ever.
func (w *workflows) afford(text string) bool {
	const overhead = 500
	w.spent += len(text) + overhead
	return w.spent <= maxWorkflowBytes
}

// excess is the finding for workflows past a limit, if these are.
func (w *workflows) excess() []policy.Finding {
	if len(w.jobs) <= maxJobs && w.spent <= maxWorkflowBytes {
		return nil
	}
	why := policy.Say("it has more than %d jobs, or they run more than %d MiB of actions and scripts", maxJobs, maxWorkflowBytes>>20)
	return []policy.Finding{unreadable(policy.Source{File: ".github/workflows"}, why)}
}

func readWorkflows(files []*file) *workflows {
	w := &workflows{files: map[string]*file{}}
	for _, f := range files {
		w.files[f.path] = f
	}
	for _, f := range files {
		if workflowPath.MatchString(f.path) {
			for _, workflow := range f.documents() {
				w.read(workflow)
			}
		}
	}
	slices.SortStableFunc(w.jobs, func(a, b job) int { return b.likelihood - a.likelihood })
	return w
}

func (w *workflows) read(workflow value) {
	on, env := workflow.get("on").canonical(), &scope{mapping: workflow.get("env")}
	queued, called := strings.Contains(on, `"merge_group"`), strings.Contains(on, `"workflow_call"`)
	for id, v := range workflow.get("jobs").fields {
		if len(w.jobs) > maxJobs {
			return
		}
		j := job{Job: Job{ID: id, Name: cmp.Or(v.get("name").text(), id), File: v.file.path, Line: v.line}, timeout: v.get("timeout-minutes")}
		j.afterFailure = afterFailure.MatchString(v.get("if").text())
		w.flatten(&j, v, env, j.timeout)
		for _, sign := range []bool{ // the weightiest first
			!j.afterFailure,
			queued,
			v.get("environment").set(),
			!called,
			production.MatchString(j.ID + " " + j.Name + v.get("environment").canonical()),
		} {
			if j.likelihood *= 2; sign {
				j.likelihood++
			}
		}
		w.jobs = append(w.jobs, j)
	}
}

// flatten adds the steps of a job or a step, through local composite actions and called workflows.
func (w *workflows) flatten(j *job, v value, in *scope, timeout value) {
	if !w.afford(v.get("run").text()) {
		return
	}
	in = in.with("", v.get("env"))
	if own, outer := minutes(v.get("timeout-minutes")), minutes(timeout); own.Set && (!outer.Set || own.Value < outer.Value) {
		timeout = v.get("timeout-minutes")
	}
	if commands := commandsOf(v.get("run")); commands != nil {
		j.steps = append(j.steps, step{commands, timeout, in})
	}
	inner := v.get("steps").items()
	used, local := strings.CutPrefix(v.get("uses").text(), "./")
	if f := cmp.Or(w.files[used], w.files[path.Join(used, "action.yml")], w.files[path.Join(used, "action.yaml")]); local && f != nil && w.afford(f.text) {
		for _, doc := range f.documents() {
			in = in.with("inputs.", doc.get("inputs").or(doc.get("on.workflow_call.inputs"))).with("inputs.", v.get("with")).with("", doc.get("env"))
			inner = append(inner, doc.get("runs.steps").items()...)
			for _, called := range doc.get("jobs").fields {
				inner = append(inner, called)
			}
		}
	}
	for _, child := range inner {
		w.flatten(j, child, in, timeout)
	}
}

// scripts returns the paths of the shell scripts that the jobs call, of those that might run a roller.
func (w *workflows) scripts() map[string]bool {
	paths := map[string]bool{}
	for _, j := range w.jobs {
		for _, s := range j.steps {
			for _, script := range s.scripts() {
				paths[script] = true
			}
		}
	}
	return paths
}

// finish adds each script's commands to the steps that call it, and then finds where the rollers run.
func (w *workflows) finish(open func(path string) *file) {
	for n, j := range w.jobs {
		for i, s := range j.steps {
			for _, path := range s.scripts() {
				if script := open(path); script != nil && w.afford(script.text) {
					j.steps[i].commands = append(j.steps[i].commands, commandsIn(script, 1, script.text)...)
				}
			}
		}
		w.jobs[n].invocations = invocationsIn(j.steps)
	}
}

// minutes is unset where an expression gives the value.
func minutes(v value) policy.Setting {
	if v.file == nil {
		return policy.Setting{}
	}
	s, _ := v.setting(time.Minute)
	return s
}

var scriptPath = regexp.MustCompile(`[\w./-]+\.(sh|bash)\b`)

func (s step) scripts() []string {
	var paths []string
	for _, c := range s.commands {
		if !containsAny(c.text, "ksail", "talos", "deploy", "upgrade", "drain", "roll") || containsAny(c.text, "/test", "-test", "shellcheck") {
			continue
		}
		for _, script := range scriptPath.FindAllString(c.text, -1) {
			paths = append(paths, path.Clean(script))
		}
	}
	return paths
}
