package gh

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"slices"
	"time"
)

// Run is a workflow run. A re-run keeps the ID and raises Attempt.
type Run struct {
	ID      int64  `json:"id"`
	Attempt int    `json:"run_attempt"`
	Name    string `json:"name"`
	// Path is the workflow's file.
	Path   string `json:"path"`
	Event  string `json:"event"`
	Head   string `json:"head_sha"`
	Branch string `json:"head_branch"`
	// Conclusion is Pending until the run has ended.
	Conclusion Conclusion `json:"conclusion"`
	URL        string     `json:"html_url"`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
}

// Job is one job of one attempt of a run.
type Job struct {
	ID      int64  `json:"id"`
	Run     int64  `json:"run_id"`
	Attempt int    `json:"run_attempt"`
	Name    string `json:"name"`
	// Status is queued, waiting, requested, pending, in_progress or completed.
	Status      string     `json:"status"`
	Conclusion  Conclusion `json:"conclusion"`
	URL         string     `json:"html_url"`
	CheckURL    string     `json:"check_run_url"`
	StartedAt   time.Time  `json:"started_at"`
	CompletedAt time.Time  `json:"completed_at"`
}

// Runs lists the runs on a commit, such as a merge group's head, oldest first.
func (r *Repo) Runs(ctx context.Context, sha string) ([]Run, error) {
	return r.runs(ctx, url.Values{"head_sha": {sha}})
}

// QueueRuns lists the merge groups' runs that began in a period, oldest first; a zero end is now.
// They are the only trace of a group that was rebuilt. ParseQueueBranch gives each one's pull request.
func (r *Repo) QueueRuns(ctx context.Context, from, to time.Time) ([]Run, error) {
	period := ">=" + from.UTC().Format(time.RFC3339)
	if !to.IsZero() {
		period = from.UTC().Format(time.RFC3339) + ".." + to.UTC().Format(time.RFC3339)
	}
	return r.runs(ctx, url.Values{"event": {"merge_group"}, "created": {period}})
}

func (r *Repo) runs(ctx context.Context, query url.Values) ([]Run, error) {
	type page struct {
		Runs []Run `json:"workflow_runs"`
	}
	runs, err := listIn(ctx, r, r.path("actions/runs"), query, func(p page) []Run { return p.Runs })
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.ID, b.ID) })
	return runs, failed(err, "listing workflow runs in %s", r.name)
}

// Jobs lists the jobs of every attempt of a run, oldest first.
func (r *Repo) Jobs(ctx context.Context, run int64) ([]Job, error) {
	type page struct{ Jobs []Job }
	jobs, err := listIn(ctx, r, r.path("actions/runs", run, "jobs"), url.Values{"filter": {"all"}}, func(p page) []Job { return p.Jobs })
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Or(a.Attempt-b.Attempt, cmp.Compare(a.ID, b.ID)) })
	return jobs, failed(err, "listing the jobs of run %d in %s", run, r.name)
}

// JobErrors lists a job's failure annotations. They outlast its log, and say when it ran out of time.
func (r *Repo) JobErrors(ctx context.Context, job Job) ([]string, error) {
	annotations, err := list[struct {
		Level   string `json:"annotation_level"`
		Message string
	}](ctx, r, r.path("check-runs", path.Base(job.CheckURL), "annotations"), nil)
	var messages []string
	for _, a := range annotations {
		if a.Level == "failure" {
			messages = append(messages, a.Message)
		}
	}
	return messages, failed(err, "listing the errors of job %d in %s", job.ID, r.name)
}
