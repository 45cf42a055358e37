package reconcile

import (
	"context"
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
	if !p.pull.Open || p.entry != nil && !p.newHead() {
		return nil
	}
	id := p.site.commit(p.pull.Number, p.pull.Head)
	rerun, _, err := reruns.Get(ctx, p.Store, id)
	if err != nil {
		return err
	}
	p.record.Asked = p.record.Asked || rerun
	have, err := p.ownCheck(ctx)
	if err != nil {
		return err
	}
	if theirs, err := p.belongsToAnother(ctx, have); err != nil || theirs || p.entry != nil && have != nil {
		return err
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
	wrote, err := p.site.github.ReplaceCheck(ctx, p.pull.Head, have, want)
	if err != nil {
		return err
	}
	if wrote {
		p.logRuling(ctx, p.key(), p.pull.Head, ruling)
	}
	if rerun {
		return reruns.Delete(ctx, p.Store, id)
	}
	return nil
}

// ownCheck saves a call for the commonest case, a new commit that rolls nothing, which can have no check yet.
func (p *pullPass) ownCheck(ctx context.Context) (*gh.CheckRun, error) {
	ordinary := !p.roll.Rolls() && !p.pull.Fork && p.pull.BaseBranch == p.pull.Repository.DefaultBranch
	if !ordinary || !p.newHead() || p.record.Checked == p.pull.Head || p.pull.UpdatedAt.Before(p.installed[p.site.cluster]) {
		return p.site.github.OwnCheck(ctx, p.pull.Head)
	}
	p.record.Checked = p.pull.Head
	return nil, openPulls.Put(ctx, p.Store, p.site.item(p.pull.Number), p.record, p.Now())
}

// belongsToAnother keeps a second pull request for the same commit, from a fork
// or onto a side branch, from replacing the check that gates the first.
func (p *pullPass) belongsToAnother(ctx context.Context, have *gh.CheckRun) (bool, error) {
	if have == nil || !p.pull.Fork && p.pull.BaseBranch == p.pull.Repository.DefaultBranch {
		return false, nil
	}
	number, _ := strconv.Atoi(have.ExternalID)
	other, open, err := openPulls.Get(ctx, p.Store, p.site.item(number))
	return open && number != p.pull.Number && other.Head == p.pull.Head, err
}

func (p *pullPass) rule(ctx context.Context) (gate.Ruling, error) {
	if !p.roll.Rolls() {
		return p.noRoll(ctx, p.site, p.trunk, p.pull.Fork)
	}
	if p.unvouched() {
		return gate.Ruling{Decision: gate.Decide(gate.Case{Unvouched: true}), Why: p.roll.Reasons, Notices: p.trunk.notices}, nil
	}
	p.seen = p.sight(ctx, p.site.cluster, p.record.Asked)
	b, err := p.brief(ctx, p.site, p.trunk, p.roll, p.pull.BaseBranch, "", p.seen.Snapshot)
	if err != nil {
		return gate.Ruling{}, err
	}
	b.override, b.unticked = p.record.override(p.pull.Head), evidence.Unticked(p.pull.Body)
	b.otherRoll = b.otherRoll || p.ledgerErr != nil // how its last attempt ended may call for a hold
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

// rerun answers the check's re-run button, by marking the commit for its pull request or group to judge afresh.
func (r *Reconciler) rerun(ctx context.Context, s site, key queue.Key) error {
	_, isGroup, err := groups.Get(ctx, r.Store, s.commit(key.Number, key.Head))
	if err != nil {
		return err
	}
	var keys []queue.Key
	if isGroup && key.Branch != "" {
		key.Kind = queue.Group
		keys = append(keys, key)
	}
	open, err := openPulls.List(ctx, r.Store, s.id())
	if err != nil {
		return err
	}
	for _, pull := range open {
		if pull.Head == key.Head {
			keys = append(keys, s.key(queue.Pull, pull.Number))
		}
	}
	for _, woken := range keys {
		if err := reruns.Put(ctx, r.Store, s.commit(woken.Number, key.Head), true, r.Now()); err != nil {
			return err
		}
	}
	return r.Queue.Add(ctx, keys...)
}
