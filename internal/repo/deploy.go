package repo

import (
	"path"
	"slices"
	"strings"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/policy"
)

// Deploy and Job are policy's.
type (
	Deploy = policy.Deploy
	Job    = policy.Job
)

// invocation is where a job runs a roller.
type invocation struct {
	step    step
	command command
	// config is the file that KSail is given.
	config string
}

// invocationsIn returns the first invocation of each roller.
func invocationsIn(steps []step) map[policy.Roller]invocation {
	found := map[policy.Roller]invocation{}
	for _, s := range steps {
		for _, c := range s.commands {
			for roller := range starts {
				if _, seen := found[roller]; !seen && c.runs(roller) {
					found[roller] = invocation{s, c, s.configOf(c)}
				}
			}
		}
	}
	return found
}

func (s step) configOf(update command) string {
	config, candidates := "ksail.yaml", []command{update}
	if strings.Contains(update.text, ".sh") { // a wrapper, which adds the flag itself
		candidates = append(slices.Clone(s.commands), update)
	}
	for _, c := range candidates {
		if given := s.scope.resolve(c.flag("--config")); given.set() && strings.Contains(c.text, "ksail") {
			config = path.Clean(given.text())
		}
	}
	return config
}

// deploys reports whether the job runs the pin's roller, and on no other config than the pin's.
func (j job) deploys(p Pin) bool {
	run, runs := j.invocations[p.Plan.Roller]
	if !runs || p.Plan.Roller != policy.KSail || p.Layout == "" {
		return runs
	}
	return strings.Contains(run.config, "$") || strings.HasSuffix("/"+p.config.path, "/"+run.config)
}

// find returns the job that the policy file names. One that no workflow has is known by that name alone.
func find(jobs []job, name string) job {
	for _, j := range jobs {
		if name != "" && (j.ID == name || j.Named(name)) {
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

// jobsFor names the pin's deploy job, and the job of the same workflow that deploys again after a failure.
func jobsFor(p Pin, jobs []job, named config.Deploy) Deploy {
	d := Deploy{Job: deployOf(p, jobs, named).Job, Recovery: find(jobs, named.RecoveryJob).Job}
	for _, j := range jobs {
		if d.Recovery.Name == "" && j.afterFailure && j.File == d.Job.File && j.Job != d.Job && j.deploys(p) {
			d.Recovery = j.Job
		}
	}
	return d
}

// applyTo gives the pin the job's timeout and the flags that it passes to the roller.
func (j job) applyTo(p *Pin) {
	p.Plan.JobTimeout = minutes(j.timeout)
	if run, ok := j.invocations[p.Plan.Roller]; ok {
		if limit := minutes(run.step.timeout); limit.Set {
			p.Plan.JobTimeout = limit
		}
		run.command.applyTo(p, run.step.scope)
	}
}
