package repo

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
)

// invocation is where a job runs a roller.
type invocation struct {
	step    step
	command command
	// dir is where it runs, and config the file that it is given.
	dir, config string
	// afterManifests is set when the job has applied manifests by then.
	afterManifests bool
}

func invocationsIn(steps []step) map[policy.Roller][]invocation {
	found, applied := map[policy.Roller][]invocation{}, false
	for _, s := range steps {
		dir := s.scope.resolve(s.dir).text()
		for _, c := range s.commands {
			if len(c.words) > 1 && c.words[0].text == "cd" {
				dir = path.Join(dir, c.resolve(c.file.scalar(c.words[1].text, "", c.line), s.scope).text())
			}
			for _, roller := range policy.Rollers {
				if len(found[roller]) < MaxPins && c.runs(roller) {
					found[roller] = append(found[roller],
						invocation{s, c, path.Join(".", dir, c.resolve(c.flag("-chdir"), s.scope).text()), s.configOf(c), applied})
				}
			}
			applied = applied || c.appliesManifests()
		}
	}
	return found
}

// configOf is the file that a command is given, if any. A wrapper script adds the flag itself.
func (s step) configOf(run command) string {
	for _, c := range append([]command{run}, s.commands...) {
		if c.file.path != run.script() && (c.file != run.file || c.line != run.line) {
			continue
		}
		if given := c.flag("--config").or(c.flag("-var-file")).or(c.flag("--var-file")); given.set() {
			return path.Clean(c.resolve(given, s.scope).text())
		}
	}
	return ""
}

// invocationFor returns where the job runs the pin's roller, and not on another cluster's files.
func (j job) invocationFor(p Pin) (invocation, bool) {
	for _, run := range j.invocations[p.Plan.Roller] {
		if p.layout.given == nil || strings.Contains(run.dir+run.config, "$") || p.layout.given(p, run.dir, run.config) {
			return run, true
		}
	}
	return invocation{}, false
}

func (j job) deploys(p Pin) bool {
	_, runs := j.invocationFor(p)
	return runs
}

// rollsWithout reports whether the job runs some other roller. Terraform has many uses, so it counts only on a pin of its own.
func (j job) rollsWithout(roller policy.Roller) bool {
	return slices.ContainsFunc(policy.Rollers, func(other policy.Roller) bool {
		return other != roller && other != policy.Terraform && j.invocations[other] != nil
	})
}

// find returns the job that the policy file names. One that no workflow has is known by that name alone.
func (t *tree) find(name string) job {
	for _, j := range t.jobs {
		if name != "" && (j.ID == name || j.Named(name)) {
			return j
		}
	}
	return job{Job: policy.Job{Name: name}}
}

// deployOf picks the job that rolls the pin: the one that the policy file names, else the likeliest that runs the roller.
func (t *tree) deployOf(p Pin) job {
	if t.Policy.Deploy.Job != "" {
		return t.find(t.Policy.Deploy.Job)
	}
	recovery := t.find(t.Policy.Deploy.RecoveryJob)
	for _, j := range t.jobs {
		if j.Job != recovery.Job && j.deploys(p) {
			return j
		}
	}
	return job{}
}

// jobsFor names the pin's deploy job, and the job of the same workflow that deploys again after a failure.
func (t *tree) jobsFor(p Pin) policy.Deploy {
	d := policy.Deploy{Job: t.deployOf(p).Job, Recovery: t.find(t.Policy.Deploy.RecoveryJob).Job}
	if d.Job.Name == "" && p.Plan.Behaviour().Start == policy.InQueue {
		// The roller's command may be out of sight, in a Makefile or in somebody's action.
		queued := slices.DeleteFunc(slices.Clone(t.jobs), func(j job) bool {
			return j.start != policy.InQueue || j.Environment == "" || j.afterFailure || j.Job == d.Recovery || j.invocations[p.Plan.Roller] != nil
		})
		if len(queued) == 1 {
			d.Job = queued[0].Job
		}
	}
	for _, j := range t.jobs {
		switch {
		case j.Job == d.Job || j.Job == d.Recovery:
		case j.deploys(p) && d.Recovery.Name == "" && j.afterFailure && j.File == d.Job.File:
			d.Recovery = j.Job
		case j.deploys(p) || j.rollsWithout(p.Plan.Roller):
			d.Others = append(d.Others, j.Job)
		}
	}
	return d
}

// applyTo gives the pin what starts the job, its timeout, and the flags that it passes to the roller.
func (j job) applyTo(p *Pin) {
	if p.Plan.Roller.Command().HandsOver && j.start != policy.ByHand {
		p.Plan.Start = policy.ByController
		return
	}
	p.Plan.JobTimeout, p.Plan.Start = minutes(j.timeout), j.start
	if run, ok := j.invocationFor(*p); ok {
		if limit := minutes(run.step.timeout); limit.Set {
			p.Plan.JobTimeout = limit
		}
		p.Plan.AppliesFirst = run.afterManifests
		run.command.applyTo(p, p.Plan.Roller, run.step.scope)
	}
}

var (
	// taskFile matches a task runner's files, and taskPath all those from which a person runs the roller.
	taskFile = regexp.MustCompile(`(?i)(^|/)(\.?justfile|makefile|taskfile\.ya?ml)$|\.just$`)
	taskPath = mark(`(?i)(^|/)(\.?justfile|makefile|taskfile\.ya?ml)$|talos.*(\.just|\.sh)$`, "file", "File", ".just", ".sh")
)

// tasks returns the commands with which a person runs talosctl.
func (t *tree) tasks() (found []command) {
	for _, f := range t.files {
		if !taskPath.in(f.path) {
			continue
		}
		var commands []command
		if f.yaml() {
			for _, tasks := range f.all("tasks") {
				for _, task := range tasks.fields {
					for _, cmd := range append(task.get("cmds").items(), task.get("cmd")) {
						commands = append(commands, commandsOf(cmd.get("cmd").or(cmd))...)
					}
				}
			}
		} else {
			commands = commandsIn(f, 1, f.text)
		}
		if i := slices.IndexFunc(commands, func(c command) bool { return c.runs(policy.Talosctl) }); i >= 0 {
			found = append(found, commands[i])
		}
	}
	return found
}

// nearestTask picks among tasks by their folders.
func nearestTask(tasks []command, p Pin) command {
	return slices.MaxFunc(tasks, func(a, b command) int {
		return cmp.Compare(sharedFolders(a.file.path, p.config), sharedFolders(b.file.path, p.config))
	})
}
