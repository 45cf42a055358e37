package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/internal/report"

	"github.com/draingate/draingate/policy/cluster"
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
	// recalled is set when GitHub does not show the queue, so that entry may be out of date.
	recalled bool
	// ledgerBehind is set when the end of an attempt, which may call for a hold, could not be read.
	ledgerBehind bool
	// unfinished is what failed without keeping the check back. The pass goes on, and is then tried again.
	unfinished error
	// group is that of its entry, once that has been judged.
	group groupRecord
	// rivals are the other open pull requests' claims on its head. unchecked is set if that can have no check yet.
	rivals    []claim
	unchecked bool
	// look rules on it against a snapshot, and is nil if the cluster plays no part. seen is the snapshot of this pass.
	look func(*cluster.Snapshot) gate.Ruling
	seen sighting
}

func (r *Reconciler) pull(ctx context.Context, s site, number int) error {
	pull, err := s.github.Pull(ctx, number)
	if errors.Is(err, gh.ErrNotFound) {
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
	for _, step := range []func(context.Context) error{p.readChange, p.keepLedger, p.obey, p.followGroup, p.claim, p.check, p.comment, p.finish} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return p.unfinished
}

func (p *pullPass) newHead() bool { return p.before.Head != p.pull.Head }

func (p *pullPass) key() queue.Key { return p.site.key(queue.Pull, p.pull.Number) }

func (p *pullPass) audience() report.Audience {
	return p.Reconciler.audience(p.site, p.pull.Repository)
}

// readChange finds out whether the pull request rolls nodes.
func (p *pullPass) readChange(ctx context.Context) (err error) {
	// GitHub may have dropped the commits of one that closed long ago.
	if p.diff, err = p.site.github.Changes(ctx, p.pull); err != nil && (p.pull.Open || !gh.Unavailable(err)) {
		return err
	}
	if p.pull.Open {
		p.trunk, err = p.trunkUnder(ctx, p.site, p.pull.Repository, p.pull.BaseBranch, p.diff)
	} else {
		p.trunk, err = p.Reconciler.trunk(ctx, p.site, p.pull.Repository)
	}
	if err != nil {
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

// finish stores the record, after telling whatever depends on it.
func (p *pullPass) finish(ctx context.Context) error {
	if p.pull.Merged && p.roll.Rolls() && p.pull.BaseBranch == p.pull.Repository.DefaultBranch {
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
