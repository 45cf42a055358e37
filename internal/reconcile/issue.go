package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy/bump"
	"github.com/draingate/draingate/policy/evidence"
)

var issues = store.State[issueRecord]{Kind: "issue"}

type issueRecord struct {
	Number int `json:"number"`
	// LastCommand is the ID of the last comment that was dealt with.
	LastCommand int64 `json:"lastCommand,omitempty"`
	// Asked is set from a writer's command until the evidence has been written.
	Asked bool `json:"asked,omitempty"`
	// Track is the last word of a writer's commands. Without one, the policy file decides.
	Track   *bool                    `json:"track,omitempty"`
	Mapping map[int]evidence.Measure `json:"mapping,omitempty"`

	// Backfilled is when earlier pull requests were asked for, and Awaited are those yet to be read.
	Backfilled time.Time `json:"backfilled,omitzero"`
	Awaited    []int     `json:"awaited,omitempty"`

	// Told are the states that the issue's readers know of, and Notes numbers the comments that told them.
	Told  map[evidence.Measure]evidence.State `json:"told,omitempty"`
	Notes int                                 `json:"notes,omitempty"`

	// Cites counts the records that it keeps from being pruned.
	Cites int `json:"cites,omitempty"`

	// Cluster and Releases are as last read, so that an outage changes nothing.
	Cluster  evidence.Cluster `json:"cluster,omitzero"`
	Releases []bump.Release   `json:"releases,omitempty"`
	Pin      pinRecord        `json:"pin,omitzero"`
}

func (i issueRecord) tracked(rules config.Policy) bool {
	if i.Track != nil {
		return *i.Track
	}
	return i.Number == rules.Evidence.Issue
}

// issuePass is one look at an issue.
type issuePass struct {
	*Reconciler
	site       site
	repository gh.Repository
	trunk      trunk
	issue      gh.Issue
	comments   []gh.Comment
	record     issueRecord
}

// issue obeys the commands on an issue and keeps its evidence. Number 0 is whichever issue the repository's alerts go to.
func (r *Reconciler) issue(ctx context.Context, s site, number int) error {
	if number == 0 {
		return r.alert(ctx, s)
	}
	p := &issuePass{Reconciler: r, site: s}
	var err error
	if p.issue, err = s.github.Issue(ctx, number); isAny(err, gh.ErrNotFound, gh.ErrGone) {
		r.Log.WarnContext(ctx, "no such issue", "repository", s.name, "issue", number)
		return errors.Join(r.Store.Cite(ctx, s.item(number), nil, nil), issues.Delete(ctx, r.Store, s.item(number)))
	}
	if err != nil || p.issue.IsPull {
		return err
	}
	if p.record, _, err = issues.Get(ctx, r.Store, s.item(number)); err != nil {
		return err
	}
	p.record.Number = number
	if p.repository, err = s.github.Repository(ctx); err != nil {
		return err
	}
	if p.trunk, err = r.trunk(ctx, s, p.repository); err != nil {
		return err
	}
	if p.comments, err = s.github.Comments(ctx, number); err != nil {
		return err
	}
	if err := p.obey(ctx); err != nil {
		return err
	}
	switch {
	case !p.record.tracked(p.trunk.Policy):
		return p.release(ctx)
	case !p.issue.Open:
		return nil
	}
	if ready, err := p.backfill(ctx); err != nil || !ready {
		return err
	}
	return p.publish(ctx)
}

func (p *issuePass) store(ctx context.Context) error {
	return issues.Put(ctx, p.Store, p.site.item(p.issue.Number), p.record, p.Now())
}

// release lets go of what an issue that is no longer tracked had kept from being pruned.
func (p *issuePass) release(ctx context.Context) error {
	if p.record.Told == nil {
		return nil
	}
	if err := p.Store.Cite(ctx, p.site.item(p.issue.Number), nil, nil); err != nil {
		return err
	}
	p.record.Told = nil
	return p.store(ctx)
}

func (p *issuePass) obey(ctx context.Context) error {
	found, last, err := commands(ctx, p.site, p.comments, p.record.LastCommand)
	if err != nil || last == p.record.LastCommand {
		return err
	}
	for _, c := range found {
		if err := p.carryOut(ctx, c); err != nil {
			return err
		}
	}
	p.record.LastCommand = last
	return p.store(ctx)
}

func (p *issuePass) carryOut(ctx context.Context, c command) error {
	refuse := func(why string) error { return p.answer(ctx, p.site, c, gh.Confused, why) }
	switch {
	case c.verb == "help":
		return p.answer(ctx, p.site, c, gh.Eyes, report.Help(""))
	case c.verb == "untrack":
		p.record.Track, p.record.Mapping = new(false), nil
	case c.verb != "track" && c.verb != "":
		return p.notUnderstood(ctx, p.site, c)
	case !p.issue.Open:
		return refuse("This issue is closed, so its evidence is left as it is. Reopen it first.")
	case c.verb == "track":
		mapping, problem := evidence.ParseMapping(c.args)
		if problem != "" {
			return refuse(p.audience(p.site, p.repository).Markdown(problem))
		}
		if p.record.Track, p.record.Asked = new(true), true; len(mapping) > 0 {
			p.record.Mapping = mapping
		}
	case !p.record.tracked(p.trunk.Policy):
		return refuse("This issue is not tracked. `/drain-check track` starts its evidence comment.")
	default:
		p.record.Asked = true
	}
	return p.answer(ctx, p.site, c, gh.Eyes, "")
}

// trackedIssues lists a repository's, the policy file's first. It does not call GitHub.
func (r *Reconciler) trackedIssues(ctx context.Context, s site, rules config.Policy) ([]int, error) {
	records, err := issues.List(ctx, r.Store, s.id())
	var numbers []int
	if named := rules.Evidence.Issue; named != 0 && !slices.ContainsFunc(records, func(i issueRecord) bool { return i.Number == named && !i.tracked(rules) }) {
		numbers = append(numbers, named)
	}
	for _, record := range records {
		if record.tracked(rules) && record.Number != rules.Evidence.Issue {
			numbers = append(numbers, record.Number)
		}
	}
	return numbers, err
}

// storedPolicy is the last valid policy file that was read on the default branch.
func (r *Reconciler) storedPolicy(ctx context.Context, s site) (config.Policy, error) {
	text, _, err := validPolicies.Get(ctx, r.Store, s.id())
	rules, _ := config.ParsePolicy(text) // the defaults, should a later release refuse it
	return rules, err
}

// evidenceChanged has a repository's tracked issues looked at again.
func (r *Reconciler) evidenceChanged(ctx context.Context, s site) error {
	rules, err := r.storedPolicy(ctx, s)
	if err != nil {
		return err
	}
	numbers, err := r.trackedIssues(ctx, s, rules)
	if err != nil {
		return err
	}
	keys := make([]queue.Key, len(numbers))
	for i, number := range numbers {
		keys[i] = s.key(queue.Issue, number)
	}
	return r.Queue.Add(ctx, keys...)
}
