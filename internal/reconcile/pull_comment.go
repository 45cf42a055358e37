package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
)

const (
	commentKey = "verdict"
	// progressEvery keeps a roll's progress to two edits a minute.
	progressEvery = 30 * time.Second
)

// comment keeps the one comment of a pull request that rolls nodes, or that a roll threw out of the queue.
func (p *pullPass) comment(ctx context.Context) error {
	harmed := slices.ContainsFunc(p.attempts, func(a history.Attempt) bool { return a.LostToRoll() && !a.BeforeInstall })
	if !p.record.Rolls && !harmed && p.record.Commented.IsZero() {
		p.timers.forget(p.key())
		return nil
	}
	view, err := p.view(ctx)
	if err != nil {
		return err
	}
	if p.pull.Open && p.seen.Snapshot != nil {
		p.timers.watch(p.key(), p.seen, p.record.Ruling, p.look)
	} else {
		p.timers.forget(p.key())
	}

	stage := fmt.Sprint(view.Ruling.Decision, view.Merged, len(p.attempts), lastAttempt(p.attempts).Outcome)
	next := p.record.Commented.Add(progressEvery)
	if view.Roll.Result == history.RollRunning && stage == p.record.Stage && !p.record.Asked && p.Now().Before(next) {
		p.timers.remind(p.key(), next)
		return nil
	}
	if until, postponed := p.giveWay(ctx, p.site); postponed {
		p.timers.remind(p.key(), until)
		return nil
	}
	news := p.pull.Open && (p.record.Rolls || harmed) || view.Roll.AfterMerge
	wrote, err := p.site.github.PublishComment(ctx, p.pull.Number, gh.Draft{
		Key: commentKey, Body: p.audience().Comment(view), Refresh: p.record.Asked,
		EditOnly: !news || view.Ruling.Reason == gate.Fork,
	})
	if p.record.Stage = stage; wrote {
		p.record.Commented = p.Now()
	}
	return p.unlessRefused(ctx, err)
}

func (p *pullPass) view(ctx context.Context) (report.Pull, error) {
	view := report.Pull{Ruling: p.record.Ruling, Merged: p.pull.Merged, Closed: !p.pull.Open, Attempts: p.attempts}
	switch {
	case p.unvouched() && p.record.Rolls:
		return report.Pull{Ruling: gate.Ruling{Decision: gate.Decide(gate.Case{UnapprovedFork: true}), Why: p.roll.Reasons}}, nil
	case !p.record.Rolls:
		view.Ruling = gate.Ruling{Decision: gate.Decision{State: gate.Success, Reason: gate.NoRoll}}
		if p.unvouched() {
			view.Attempts = withoutDetail(p.attempts)
			return view, nil
		}
	case p.group.Rolls && p.group.Ruling.State != "":
		view.Ruling = p.group.Ruling
	case view.Ruling.State == "" && p.pull.Open: // it was queued before draingate first saw it
		var err error
		if view.Ruling, err = p.rule(ctx); err != nil {
			return view, err
		}
		p.record.Ruling = view.Ruling
	}

	var err error
	if view.Roll, err = p.latestRoll(ctx); err != nil || !p.pull.Open || !p.record.Rolls {
		return view, err
	}
	if p.seen.Snapshot == nil {
		p.seen = p.sight(ctx, p.site.cluster, false)
	}
	pinned, _, err := surveys.Get(ctx, p.Store, p.site.id())
	view.Production, view.Main = gate.Survey(p.seen.Snapshot), pinned.Plan.Target
	last := lastAttempt(p.attempts)
	deploy, _ := last.Deploy()
	recoveries := last.Runs(history.Recovery)
	expected := p.trunk.Policy.Deploy.RecoveryJob != "" || len(recoveries) > 0
	view.Recovering = deploy.Failed() && expected && !slices.ContainsFunc(recoveries, history.Run.Succeeded)
	return view, err
}

// latestRoll is the recording of the pull request's latest deploy or, failing that, of the roll after its merge.
func (p *pullPass) latestRoll(ctx context.Context) (history.Roll, error) {
	rolls, err := p.Store.RollsBetween(ctx, p.site.cluster, p.pull.CreatedAt, p.Now())
	for _, roll := range slices.Backward(rolls) {
		if roll.AfterMerge && roll.Pull == p.pull.Number && strings.EqualFold(roll.Repository, p.site.name) {
			return roll, err
		}
	}
	for _, attempt := range slices.Backward(p.attempts) {
		deploy, _ := attempt.Deploy()
		if roll := history.RollDuring(rolls, deploy); len(roll.Turns) > 0 {
			return roll, err
		}
	}
	return history.Roll{}, err
}

// withoutDetail drops what attempts tell of the cluster.
func withoutDetail(attempts []history.Attempt) []history.Attempt {
	attempts = slices.Clone(attempts)
	for i := range attempts {
		attempts[i].Groups = nil
	}
	return attempts
}

func lastAttempt(attempts []history.Attempt) history.Attempt {
	if len(attempts) == 0 {
		return history.Attempt{}
	}
	return attempts[len(attempts)-1]
}
