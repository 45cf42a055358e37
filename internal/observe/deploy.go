package observe

import (
	"context"
	"slices"
	"strings"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/gate"
)

// SeenDeploy is one look at a workflow run.
type SeenDeploy struct {
	*Seen
	Waiting gate.Waiting
	Run     gh.Run
	// Environments are those for which it waits on the App. With none, nothing else is read.
	Environments []string
}

// Deploy looks at a workflow run that may be waiting for the deployment protection rule.
func (o *Observer) Deploy(ctx context.Context, r Repo, id int) (d SeenDeploy, err error) {
	if d.Environments, err = r.GitHub.WaitingEnvironments(ctx, int64(id)); err != nil {
		return d, o.notFound(ctx, r.Key(queue.Deploy, id), err)
	}
	if len(d.Environments) == 0 {
		_, again, err := o.lagging(ctx, r.Key(queue.Deploy, id), lagLimit/4)
		if err == nil {
			err = Skip{again}
		}
		return d, err
	}
	if d.Run, err = r.GitHub.Run(ctx, int64(id)); err != nil {
		return d, err
	}
	repository, err := r.GitHub.Repository(ctx)
	if err != nil {
		return d, err
	}
	d.Seen = &Seen{Audience: o.Audience(r, repository), Facts: gate.Facts{Subject: gate.Subject{Head: d.Run.Head}, Now: o.Now()}}
	err = o.readWaiting(ctx, r, &d, repository)
	d.Waiting.Facts = d.Facts
	return d, err
}

func (o *Observer) readWaiting(ctx context.Context, r Repo, d *SeenDeploy, repository gh.Repository) error {
	b, err := o.DefaultBranch(ctx, r, repository)
	if err != nil {
		return err
	}
	// A run follows its own commit's workflows. A pull request's are nobody's word yet.
	trusted := d.Run.Head
	if strings.HasPrefix(d.Run.Event, "pull_request") {
		trusted = b.Head
	}
	candidates, _, err := survey(ctx, r, b, trusted)
	if err != nil {
		return err
	}
	standing := policy.StandingRoll(candidates, r.Monitor.Snapshot())
	if err := readWaitingJobs(ctx, r, d, standing.Deploy); err != nil {
		return err
	}
	if _, exempt := d.Waiting.Exempt(); exempt {
		return nil
	}
	onDefault := d.Run.Branch == repository.DefaultBranch
	if err := o.readChecked(ctx, r, d, onDefault); err != nil || d.Waiting.Checked.Head != "" {
		return err
	}

	c, err := o.deployed(ctx, r, b, d.Run.Head, onDefault)
	if err != nil {
		return err
	}
	if !c.roll.Rolls { // the job runs the roller all the same, which takes up any node that is behind
		pinned, err := o.Survey(ctx, r, b)
		if pinned.Candidates = candidates; err != nil || !behind(r.Monitor.Snapshot(), pinned, pinned.Behind) {
			return err
		}
		c.roll = standing
		c.roll.Reasons = []policy.Text{"some nodes are behind the pin"}
	}
	d.Change, d.Rules = c.facts()
	return o.judgeNow(ctx, r, d.Seen, c)
}

func readWaitingJobs(ctx context.Context, r Repo, d *SeenDeploy, deploy policy.Deploy) error {
	jobs, err := r.GitHub.Jobs(ctx, d.Run.ID)
	jobs = slices.DeleteFunc(jobs, func(job gh.Job) bool {
		return job.Attempt != d.Run.Attempt || job.Status == "in_progress" || job.Status == "completed"
	})
	// The list may be behind the webhook, and then any job that has not started could be the one.
	if waits := func(job gh.Job) bool { return job.Status == "waiting" }; slices.ContainsFunc(jobs, waits) {
		jobs = slices.DeleteFunc(jobs, func(job gh.Job) bool { return !waits(job) })
	}
	d.Waiting.Bystanders = len(jobs) > 0
	for _, job := range jobs {
		d.Waiting.Jobs = append(d.Waiting.Jobs, runOf(job, deploy))
		d.Waiting.Bystanders = d.Waiting.Bystanders && !deploy.MayRoll(job.Name)
	}
	return err
}

// readChecked finds the check that is current for a run's commit, or else the pull request whose override counts.
func (o *Observer) readChecked(ctx context.Context, r Repo, d *SeenDeploy, onDefault bool) (err error) {
	w, head := &d.Waiting, d.Run.Head
	if branch, queued := gh.ParseQueueBranch(d.Run.Branch); queued && d.Run.Event == "merge_group" {
		subject := gate.Subject{Kind: gate.GroupKind, Pull: branch.Pull, Head: head, Branch: d.Run.Branch}
		group, err := o.Store.State(ctx, r.Name, subject)
		if err != nil {
			return err
		}
		place, err := r.GitHub.QueueHistory(ctx, branch.Pull)
		if err != nil {
			return err
		}
		// A pass that is from before a re-run, or of a group that has left, may be from before a failed drain.
		if group.Subject = subject; d.Run.Attempt <= 1 && (queueOf(place).Group == head || group.Ruling.State == gate.Failure) {
			w.Checked = group
		}
		pull, err := o.Store.State(ctx, r.Name, gate.Subject{Kind: gate.PullKind, Pull: branch.Pull})
		// An override given for a later commit is not for this group.
		if !slices.ContainsFunc(pull.Pushes, d.Run.CreatedAt.Before) {
			w.PullState = pull
		}
		return err
	}

	of := store.Of{Repository: r.Name, Head: head}
	if onDefault {
		of = store.Of{Repository: r.Name, Kind: gate.PullKind, MergeCommit: head}
	}
	states, err := o.Store.States(ctx, of)
	for _, state := range states {
		if !state.Open && state.Kind == gate.PullKind {
			w.PullState, d.Pull, d.PR.Merged = state, state.Pull, state.MergeCommit != ""
		} else if state.Open && (w.Checked.Head == "" || w.Checked.Outranked([]gate.State{state})) {
			w.Checked = state
		}
	}
	return err
}

// deployed reads what a commit brings: to the default branch or, if it is on that, to the commit before it.
func (o *Observer) deployed(ctx context.Context, r Repo, b Branch, head string, onDefault bool) (c commit, err error) {
	c.branch, c.head = b, head
	base := b.Head
	if onDefault {
		if base, err = r.GitHub.Parent(ctx, head); err != nil || base == "" {
			return c, err
		}
	}
	if c.diff, err = r.GitHub.Compare(ctx, base, head); err == nil {
		c.roll, err = o.Change(ctx, r, b, c.diff, head)
	}
	return c, err
}
