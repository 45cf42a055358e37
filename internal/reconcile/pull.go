package reconcile

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/evidence"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
)

// pullPass is one look at a pull request.
type pullPass struct {
	*Reconciler
	site   site
	pull   gh.Pull
	record pullRecord
	// before is the record as the last pass left it.
	before pullRecord

	trunk trunk
	diff  gh.Diff
	roll  repo.Roll
	// entry is nil unless it is in the merge queue.
	entry    *gh.QueueEntry
	attempts []history.Attempt
	// ledgerErr says why attempts may be out of date. The pass goes on, and is then tried again.
	ledgerErr error
	// group is that of its entry, once that has been judged.
	group groupRecord
	// look sums up what the cluster contributes to the check, and is nil if nothing.
	look func(*cluster.Snapshot) gate.Ruling
	seen sighting
}

func (r *Reconciler) pull(ctx context.Context, s site, number int) error {
	pull, err := s.github.Pull(ctx, number)
	if errors.Is(err, gh.ErrNotFound) && !errors.Is(err, gh.ErrNotInstalled) {
		return nil
	}
	if err != nil {
		return err
	}
	p := &pullPass{Reconciler: r, site: s, pull: pull}
	if p.record, err = r.pullRecord(ctx, s, number); err != nil {
		return err
	}
	p.before = p.record
	for _, step := range []func(context.Context) error{p.readChange, p.keepLedger, p.obey, p.followGroup, p.check, p.comment, p.finish} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return p.ledgerErr
}

func (p *pullPass) newHead() bool { return p.before.Head != p.pull.Head }

func (p *pullPass) key() queue.Key { return p.site.key(queue.Pull, p.pull.Number) }

func (p *pullPass) audience() report.Audience {
	return p.Reconciler.audience(p.site, p.pull.Repository)
}

// readChange finds out whether the pull request rolls nodes.
func (p *pullPass) readChange(ctx context.Context) (err error) {
	base := p.pull.BaseBranch
	if !p.pull.Open {
		base = p.pull.Base // the branch may hold the change by now, or be gone
	}
	// GitHub may have dropped the commits of one that closed long ago.
	if p.diff, err = p.site.github.Compare(ctx, base, p.pull.Head); err != nil && (p.pull.Open || !errors.Is(err, gh.ErrNotFound)) {
		return err
	}
	if p.trunk, err = p.trunkUnder(ctx, p.site, p.pull.Repository, base, p.diff); err != nil {
		return err
	}
	if p.roll, err = change(ctx, p.trunk, p.diff, p.pull.Head); err != nil {
		return err
	}
	if p.pull.Open || p.roll.Rolls() || p.newHead() {
		p.record.Rolls, p.record.From, p.record.To = p.roll.Rolls(), p.roll.From, p.roll.Plan.Target
	}
	if p.newHead() && p.before.Head != "" {
		const remembered = 20
		p.record.Pushes = append(slices.Clone(p.record.Pushes[max(len(p.record.Pushes)-remembered, 0):]), p.pull.UpdatedAt)
	}
	return nil
}

// change says whether a commit rolls nodes.
func change(ctx context.Context, t trunk, diff gh.Diff, head string) (repo.Roll, error) {
	roll, err := t.Compare(ctx, diff.MergeBase, head, diff.Files)
	if !isAny(err, gh.ErrTooLarge) {
		return roll, err
	}
	// No retry would help, and a check that says so can at least be overridden.
	roll.Reasons = []policy.Text{"it is too large to read, so it may"}
	roll.Findings = []policy.Finding{{
		Rule: repo.FileUnreadable, Severity: policy.Unknown, Message: policy.Quote(err.Error()), Remedy: "Split the change, or override the check",
	}}
	return roll, nil
}

// followGroup notes the pull request's merge group, and wakes it if it is waiting for an answer.
func (p *pullPass) followGroup(ctx context.Context) (err error) {
	left := p.record.Group
	p.record.Group = queue.Key{}
	if p.entry != nil && p.entry.Head != "" {
		p.record.Group = p.site.groupKey(p.pull.BaseBranch, *p.entry)
		if p.group, _, err = groups.Get(ctx, p.Store, p.site.commit(p.pull.Number, p.entry.Head)); err != nil {
			return err
		}
		// This follows obey, which has stored any override, and keepLedger, which has stored any failure.
		if !p.group.answered() || p.record.Asked {
			err = p.Queue.Add(ctx, p.record.Group)
		}
	}
	if err == nil && left.Head != "" && left.Head != p.record.Group.Head && p.record.Rolls {
		err = p.Queue.Add(ctx, left) // its check may still be open
	}
	return err
}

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

// finish stores the record, after telling whatever depends on it.
func (p *pullPass) finish(ctx context.Context) error {
	if p.pull.Merged && p.roll.Rolls() {
		if err := p.expectRoll(ctx); err != nil {
			return err
		}
	}
	_, wasOpen, err := openPulls.Get(ctx, p.Store, p.site.item(p.pull.Number))
	if err != nil {
		return err
	}
	p.record.Head, p.record.Updated, p.record.Comments, p.record.Asked = p.pull.Head, p.pull.UpdatedAt, p.pull.Comments, false
	if p.pull.Open {
		err = openPulls.Put(ctx, p.Store, p.site.item(p.pull.Number), p.record, p.Now())
	} else {
		p.record.Ruling = gate.Ruling{}
		if err = closedPulls.Put(ctx, p.Store, p.site.item(p.pull.Number), p.record, p.Now()); err == nil {
			err = openPulls.Delete(ctx, p.Store, p.site.item(p.pull.Number))
		}
	}
	if bump := p.record.Rolls || p.before.Rolls; err == nil && bump && (p.newHead() || wasOpen != p.pull.Open) {
		err = p.evidenceChanged(ctx, p.site)
	}
	return err
}

// expectRoll tells the recorder of a merged change that the nodes have yet to get.
func (p *pullPass) expectRoll(ctx context.Context) error {
	deployed := slices.ContainsFunc(p.attempts, func(a history.Attempt) bool {
		deploy, _ := a.Deploy()
		return a.Outcome == history.Merged && deploy.Succeeded()
	})
	latest, _, err := mergedRolls.Get(ctx, p.Store, p.site.cluster)
	if err != nil || deployed || !p.pull.MergedAt.After(latest.Merged) || p.pull.MergedAt.Before(p.installed[p.site.cluster]) {
		return err
	}
	return mergedRolls.Put(ctx, p.Store, p.site.cluster, mergedRoll{p.site.name, p.pull.Number, p.pull.MergedAt, p.roll.Plan, p.record.Judgement}, p.Now())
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
