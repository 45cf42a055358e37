package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/internal/deploylog"
	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy/history"
)

const (
	// straggling is how long after an attempt's end a run may still appear, or a log.
	straggling = 10 * time.Minute
	// recoverable is how long a failed recovery job is watched for a re-run. GitHub allows one for 30 days.
	recoverable = 30 * 24 * time.Hour
	missingLog  = "GitHub has no log of the job"
)

// readGroups fills in what happened on an attempt's merge groups.
func (p *pullPass) readGroups(ctx context.Context, a *history.Attempt) error {
	ended := a.Outcome != history.Queued
	for i := range a.Groups {
		group := &a.Groups[i]
		// A person may re-run the deploy of a roll that has yet to merge.
		mayRerun := a.Rolls && p.pull.Open && a.Number == len(p.attempts)
		// An unrelated pull request's jobs are read once it has left the queue, not at each of their events.
		if group.Done && !mayRerun && p.Now().Sub(a.Ended) > straggling || !ended && !a.Rolls {
			continue
		}
		finished, err := p.readRuns(ctx, *a, group)
		if err != nil {
			return err
		}
		last := i == len(a.Groups)-1
		if last && !group.Done && (a.Outcome == history.CheckFailed || a.Outcome == history.TimedOut) {
			if err := p.readChecks(ctx, *a, group); err != nil {
				return err
			}
		}
		group.Done = ended && finished && (!recoveryFailed(*group) || p.Now().Sub(a.Ended) > recoverable)
	}
	return nil
}

func recoveryFailed(group history.Group) bool {
	recoveries := history.Attempt{Groups: []history.Group{group}}.Runs(history.Recovery)
	return len(recoveries) > 0 && !slices.ContainsFunc(recoveries, history.Run.Succeeded)
}

// groupJobs lists the workflow runs of a merge group and all their jobs.
func groupJobs(ctx context.Context, s site, head string) (runs []gh.Run, jobs []gh.Job, err error) {
	if runs, err = s.github.Runs(ctx, head); err != nil {
		return nil, nil, optional(err)
	}
	// Once merged, the same commit also runs the default branch's workflows.
	runs = slices.DeleteFunc(runs, func(run gh.Run) bool { return run.Event != "merge_group" })
	for _, run := range runs {
		more, err := s.github.Jobs(ctx, run.ID)
		if optional(err) != nil {
			return nil, nil, err
		}
		jobs = append(jobs, more...)
	}
	return runs, jobs, nil
}

func runOf(job gh.Job, deploy repo.Deploy) history.Run {
	run := history.Run{RunID: job.Run, JobID: job.ID, Name: job.Name, URL: job.URL, Conclusion: string(job.Conclusion), Ended: job.CompletedAt}
	if job.Status == "in_progress" || job.Status == "completed" { // GitHub dates a job that is only waiting, too
		run.Started = job.StartedAt
	}
	switch {
	case deploy.IsRecovery(job.Name):
		run.Role = history.Recovery
	case deploy.Is(job.Name):
		run.Role = history.Deploy
	}
	return run
}

// readRuns keeps a group's jobs that matter, with their logs' diagnoses, and reports whether its workflows have ended.
func (p *pullPass) readRuns(ctx context.Context, a history.Attempt, group *history.Group) (finished bool, err error) {
	runs, jobs, err := groupJobs(ctx, p.site, group.Head)
	if err != nil || len(runs) == 0 { // what is stored outlives GitHub's retention
		return true, err
	}
	pinned, err := p.survey(ctx, p.site, p.trunk)
	if err != nil {
		return false, err
	}
	known := slices.ContainsFunc(jobs, func(job gh.Job) bool { return pinned.Deploy.Is(job.Name) })
	var kept []history.Run
	for _, job := range jobs {
		run := runOf(job, pinned.Deploy)
		// A re-run lists again, under a new ID, the jobs that it did not repeat.
		if run.Conclusion == string(gh.Skipped) || slices.ContainsFunc(kept, func(k history.Run) bool {
			return k.RunID == run.RunID && k.Name == run.Name && k.Started.Equal(run.Started) && k.Conclusion == run.Conclusion
		}) {
			continue
		}
		// With no deploy job named or found, it is one that calls itself that, or whose log shows a drain.
		unnamed := !known && run.Role == ""
		if unnamed && strings.Contains(strings.ToLower(run.Name), "deploy") {
			run.Role = history.Deploy
		}
		if (run.Role == history.Deploy || unnamed) && (run.Failed() || a.Rolls && run.Succeeded() && run.Role == history.Deploy) {
			if run.Diagnosis, err = p.diagnose(ctx, job, group.Runs); err != nil {
				return false, err
			}
			if len(run.Diagnosis.Drains) > 0 || run.Diagnosis.InDrain() {
				run.Role = history.Deploy
			}
		}
		if run.Role != "" || run.Failed() {
			kept = append(kept, run)
		}
	}
	group.Runs = kept
	return !slices.ContainsFunc(runs, func(run gh.Run) bool { return run.Conclusion == gh.Pending }), nil
}

// diagnose reads a finished job's log, unless an earlier pass has.
func (p *pullPass) diagnose(ctx context.Context, job gh.Job, earlier []history.Run) (*history.Diagnosis, error) {
	recent := p.Now().Sub(job.CompletedAt) < straggling
	for _, read := range earlier {
		if d := read.Diagnosis; read.JobID == job.ID && d != nil && (d.Reason != missingLog || !recent) {
			return d, nil
		}
	}
	log, err := p.site.github.JobLog(ctx, job.ID)
	var d history.Diagnosis
	if err == nil {
		defer log.Close()
		d, err = deploylog.Read(log)
	}
	switch {
	case errors.Is(err, gh.ErrGone):
		d = deploylog.Unreadable("the job's log has expired")
	case isAny(err, gh.ErrForbidden, gh.ErrUnsupported):
		d = deploylog.Unreadable("the App may not read the job's log")
	case errors.Is(err, gh.ErrNotFound):
		if d = deploylog.Unreadable(missingLog); recent {
			p.timers.remind(p.key(), p.Now().Add(time.Minute))
		}
	case isAny(err, deploylog.ErrArchive, deploylog.ErrTooLong):
		d = deploylog.Unreadable(err.Error())
	case err != nil:
		return nil, err
	case d.Cause == history.CauseCancelled:
		return &d, p.noteTimeout(ctx, job, &d)
	}
	return &d, nil
}

// noteTimeout reads a cancelled job's annotations, since one that ran out of time says so only there.
func (p *pullPass) noteTimeout(ctx context.Context, job gh.Job, d *history.Diagnosis) error {
	messages, err := p.site.github.JobErrors(ctx, job)
	for _, message := range messages {
		if said, err := deploylog.Read(strings.NewReader("##[error]" + message)); err == nil && said.Cause == history.CauseJobTimeout {
			d.Cause, d.Line = said.Cause, said.Line
		}
	}
	return optional(err)
}

// readChecks notes which checks had failed on a group when it was evicted, and which had never appeared.
func (p *pullPass) readChecks(ctx context.Context, a history.Attempt, group *history.Group) error {
	checks, err := p.site.github.Checks(ctx, group.Head)
	if optional(err) != nil {
		return err
	}
	required, err := p.site.github.RequiredChecks(ctx, p.pull.BaseBranch)
	if optional(err) != nil {
		return err
	}
	checks = slices.DeleteFunc(checks, func(check gh.CheckRun) bool {
		counts := len(required) == 0 || slices.ContainsFunc(required, func(r gh.RequiredCheck) bool { return satisfies(check, r) })
		return !counts || cmp.Or(check.StartedAt, check.CompletedAt).After(a.Ended)
	})
	group.Failed, group.Silent = nil, nil
	for _, check := range checks {
		switch {
		case check.Conclusion == gh.Pending || check.Conclusion.Passes() || check.CompletedAt.After(a.Ended):
		case check.Name != gh.CheckName:
			group.Failed = append(group.Failed, check.Name)
		case group.Start == nil: // judged under a database that has since been lost
			group.Start = &history.Judgement{At: check.CompletedAt, Failed: true}
		}
	}
	for _, r := range required {
		// GitHub forgets old checks, and draingate's own was not required then.
		excused := a.BeforeInstall && (len(checks) == 0 || r.Name == gh.CheckName)
		if !excused && !slices.ContainsFunc(checks, func(check gh.CheckRun) bool { return satisfies(check, r) }) {
			group.Silent = append(group.Silent, r.Name)
		}
	}
	return nil
}

func satisfies(check gh.CheckRun, required gh.RequiredCheck) bool {
	return check.Name == required.Name && (required.AppID == 0 || check.AppID == 0 || check.AppID == required.AppID)
}
