package reconcile

import (
	"context"
	"errors"
	"strconv"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/evidence"
	"github.com/draingate/draingate/policy/gate"
)

// check publishes the check on the head commit.
func (p *pullPass) check(ctx context.Context) error {
	// Failing a queued pull request's own check might eject it in the middle of its roll.
	queued := p.entry != nil && (!p.recalled || !p.record.Asked)
	if !p.pull.Open || queued && !p.newHead() {
		return nil
	}
	id := p.site.commit(p.pull.Number, p.pull.Head)
	rerun, _, err := reruns.Get(ctx, p.Store, id)
	if err != nil {
		return err
	}
	p.record.Asked = p.record.Asked || rerun
	var have *gh.CheckRun
	if p.roll.Rolls() || !p.unchecked { // the commonest case, a new commit that rolls nothing, saves this call
		if have, err = p.site.github.OwnCheck(ctx, p.pull.Head); err != nil || queued && have != nil {
			return err
		}
	}
	ruling, err := p.rule(ctx)
	if err != nil {
		return err
	}
	notices, marks, err := review(ctx, p.site, p.pull.Head, p.diff)
	if err != nil {
		return err
	}
	if ruling.Notices = append(ruling.Notices, notices...); len(marks) > 0 && ruling.Reason == gate.NoRoll {
		ruling.Decision = gate.Decision{State: gate.Neutral, Reason: gate.BadPolicy}
	}
	p.record.Ruling = ruling
	want := checkFor(p.audience(), ruling, p.pull.Number)
	want.Annotations, want.Refresh, want.Rerun = marks, p.record.Asked, rerun
	if err := p.write(ctx, have, want); err != nil || !rerun {
		return err
	}
	return reruns.Delete(ctx, p.Store, id)
}

func (p *pullPass) write(ctx context.Context, have *gh.CheckRun, want gh.Check) error {
	if p.outranked() {
		return nil
	}
	wrote, err := p.site.github.ReplaceCheck(ctx, p.pull.Head, have, want)
	if wrote {
		p.logRuling(ctx, p.key(), p.pull.Head, p.record.Ruling)
	} else if err == nil {
		return nil
	}
	// A better claim may have come meanwhile, and a write that failed may have landed.
	return errors.Join(err, p.wakeRivals(ctx, p.pull.Head))
}

func (p *pullPass) rule(ctx context.Context) (gate.Ruling, error) {
	if !p.roll.Rolls() {
		return p.noRoll(ctx, p.site, p.trunk, p.pull.Fork)
	}
	if p.unvouched() {
		return gate.Ruling{Decision: gate.Decide(gate.Case{UnapprovedFork: true}), Why: p.roll.Reasons, Notices: p.trunk.notices}, nil
	}
	p.seen = p.sight(ctx, p.site.cluster, p.record.Asked)
	b, err := p.brief(ctx, p.site, p.trunk, p.roll, p.pull.BaseBranch, "", p.seen.Snapshot)
	if err != nil {
		return gate.Ruling{}, err
	}
	b.override, b.unticked = p.record.override(p.pull.Head), evidence.Unticked(p.pull.Body)
	b.otherRoll = b.otherRoll || p.ledgerBehind
	p.look = func(snapshot *cluster.Snapshot) gate.Ruling {
		c, ruling := b.weigh(snapshot)
		ruling.Decision = gate.Decide(c)
		return ruling
	}
	ruling := p.look(p.seen.Snapshot)
	if ruling.Reason != gate.Busy {
		p.record.OutOfService, p.record.Judgement = gate.Survey(p.seen.Snapshot).OutOfService(), b.judgement(ruling, p.Now())
	}
	return ruling, nil
}

// unvouched reports whether the head comes from a fork and no writer has asked about it.
func (p *pullPass) unvouched() bool { return p.pull.Fork && p.record.Vouched != p.pull.Head }

func checkFor(audience report.Audience, ruling gate.Ruling, pull int) gh.Check {
	check := gh.Check{Conclusion: gh.Conclusion(ruling.State), ExternalID: strconv.Itoa(pull)}
	if ruling.State == gate.Open {
		check.Conclusion = gh.Pending
	}
	check.Title, check.Summary = audience.Check(ruling)
	return check
}

func (r *Reconciler) logRuling(ctx context.Context, key queue.Key, head string, ruling gate.Ruling) {
	attributes := []any{"repository", key.Repository, "pull", key.Number, "of", key.Kind, "head", head, "state", ruling.State, "reason", ruling.Reason}
	if !ruling.Assessment.ObservedAt.IsZero() {
		attributes = append(attributes, "verdict", ruling.Assessment.Verdict.String())
	}
	r.Log.InfoContext(ctx, "check published", attributes...)
}
