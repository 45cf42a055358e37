package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Deploy is the Actions jobs that roll and repair the cluster. A job that is not known is the zero Job.
type Deploy struct {
	Job, Recovery Job
	// Others are the further jobs, in any workflow, that run this or another roller.
	Others []Job `json:",omitempty"`
}

// MayRoll reports whether a job could roll the nodes. Where no deploy job is known, any could.
func (d Deploy) MayRoll(name string) bool {
	return d.Job.Name == "" || d.Job.Named(name) || d.IsRecovery(name) ||
		slices.ContainsFunc(d.Others, func(j Job) bool { return j.Named(name) })
}

// Is reports whether a job in a run, by the name that GitHub gives it, is the deploy job.
func (d Deploy) Is(name string) bool { return d.Job.Named(name) && !d.IsRecovery(name) }

// IsRecovery is Is for the recovery job.
func (d Deploy) IsRecovery(name string) bool { return d.Recovery.Named(name) }

// Job is a job of a workflow.
type Job struct {
	ID string `json:"id,omitempty"`
	// Name is as the workflow writes it, expressions included.
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Environment is as the workflow writes it.
	Environment string `json:"environment,omitempty"`
	// Checked is set when the job, or one that it needs, runs `draingate check`.
	Checked bool `json:"checked,omitempty"`
}

var expression = regexp.MustCompile(`\$\{\{.*?\}\}`)

// Named allows for expressions, and for what GitHub adds after a matrix job and a called workflow.
func (j Job) Named(name string) bool {
	if start, _, _ := strings.Cut(j.Name, "${{"); !strings.HasPrefix(name, start) {
		return false
	}
	parts := expression.Split(j.Name, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	matches, _ := regexp.MatchString(`^`+strings.Join(parts, ".*")+`( \(.*\))?( / .*)?$`, name) // no match if it is too large to compile
	return matches && strings.TrimSpace(strings.Join(parts, "")) != ""
}

// PathFilter is a workflow's list of globs. The last that matches a path decides, and one that starts with "!" excludes it.
type PathFilter []string

// Admits reports whether any of the paths passes.
func (f PathFilter) Admits(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		for _, glob := range slices.Backward(f) {
			if glob, excludes := strings.CutPrefix(glob, "!"); doublestar.MatchUnvalidated(glob, path) {
				return !excludes
			}
		}
		return false
	})
}
