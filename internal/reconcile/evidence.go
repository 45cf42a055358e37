package reconcile

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/bump"
	"github.com/draingate/draingate/policy/evidence"
	"github.com/draingate/draingate/policy/history"
	probing "github.com/draingate/draingate/policy/watch"
)

const (
	evidenceKey = "evidence"
	// mostCited is how many of the latest attempts, and of the latest rolls, the evidence goes by.
	mostCited = 500
)

// publish writes the evidence comment, and a note of the criteria whose state has changed.
func (p *issuePass) publish(ctx context.Context) error {
	facts, err := p.facts(ctx)
	if err != nil {
		return err
	}
	mapping := p.record.Mapping
	if rules := p.trunk.Policy.Evidence; mapping == nil && (rules.Issue == 0 || rules.Issue == p.issue.Number) {
		mapping = rules.Criteria
	}
	view := report.Evidence{
		Report:      evidence.Judge(facts, evidence.Criteria(p.issue.Body), mapping),
		Predictions: probing.Predictions(facts.Attempts, facts.Rolls),
	}
	if view.Next, err = p.nextBump(ctx, facts.Plan.Target); err != nil {
		return err
	}

	audience := p.audience(p.site, p.repository)
	wrote, err := p.site.github.ReplaceComment(ctx, p.issue.Number, p.comments,
		gh.Draft{Key: evidenceKey, Body: audience.Evidence(view), Refresh: p.record.Asked})
	if err != nil {
		return p.unlessRefused(ctx, err)
	}
	if p.record.Told == nil { // past any note from before, under this database or another
		p.record.Notes = max(p.record.Notes, len(p.comments))
	}
	if changes := view.Changes(p.record.Told); len(changes) > 0 {
		var link string
		if i := slices.IndexFunc(p.comments, func(c gh.Comment) bool { return c.Is(evidenceKey) }); i >= 0 {
			link = p.comments[i].URL
		}
		note := gh.Draft{Key: fmt.Sprint("evidence-note-", p.record.Notes), Body: audience.StateChanges(changes, link)}
		if _, err := p.site.github.ReplaceComment(ctx, p.issue.Number, p.comments, note); err != nil {
			return p.unlessRefused(ctx, err)
		}
		p.record.Notes++
	}
	if cites := len(facts.Attempts) + len(facts.Rolls); wrote || p.record.Told == nil || cites != p.record.Cites {
		if err := p.Store.Cite(ctx, p.site.item(p.issue.Number), facts.Attempts, facts.Rolls); err != nil {
			return err
		}
		p.record.Cites = cites
	}
	p.record.Told, p.record.Asked = view.States(), false
	return p.store(ctx)
}

func (p *issuePass) facts(ctx context.Context) (evidence.Facts, error) {
	rules := p.trunk.Policy.Evidence
	facts := evidence.Facts{RollsWanted: rules.Rolls, Margin: rules.Margin, Allowance: rules.Allowance}
	pinned, err := p.survey(ctx, p.site, p.trunk)
	if err != nil {
		return facts, err
	}
	facts.Plan, facts.PlanUnread = pinned.Plan, policy.Worst(pinned.Findings) == policy.Unknown
	if facts.Attempts, err = p.Store.Attempts(ctx, store.Filter{Repository: p.site.name, Cluster: p.site.cluster, Last: mostCited}); err != nil {
		return facts, err
	}
	if facts.Rolls, err = p.Store.Rolls(ctx, p.site.cluster, mostCited); err != nil {
		return facts, err
	}
	for i := range facts.Rolls {
		if roll := &facts.Rolls[i]; !strings.EqualFold(roll.Repository, p.site.name) {
			roll.Pull, roll.AfterMerge = 0, false // another repository's business, but still this cluster's times
		}
	}
	if err := p.lookAtCluster(ctx, facts.Rolls); err != nil {
		return facts, err
	}
	if err := p.readPin(ctx); err != nil {
		return facts, err
	}
	facts.Cluster, facts.TimeoutSources = p.record.Cluster, p.timeoutSources(ctx, pinned.Plan.DrainTimeout)
	return facts, nil
}

// lookAtCluster keeps the last look instead while the cluster cannot be read, or a roll has it in an odd state.
func (p *issuePass) lookAtCluster(ctx context.Context, rolls []history.Roll) error {
	if len(rolls) > 0 && rolls[len(rolls)-1].Result == history.RollRunning && !p.record.Cluster.At.IsZero() {
		return nil
	}
	assessment, err := p.Readiness(ctx, p.site.cluster, p.snapshot(ctx, p.site.cluster, p.record.Asked))
	if err == nil && len(assessment.Nodes) > 0 {
		p.record.Cluster = evidence.Look(assessment)
	}
	return err
}

// pinRecord is what the evidence knows of the default branch at one commit.
type pinRecord struct {
	Head string `json:"head"`
	File string `json:"file,omitempty"`
	// Blamed is set once it is known which pull request set the drain timeout. SetBy is 0 for a direct push.
	Blamed bool `json:"blamed,omitempty"`
	SetBy  int  `json:"setBy,omitempty"`
}

func (p *issuePass) readPin(ctx context.Context) error {
	if p.record.Pin.Head == p.trunk.head {
		return nil
	}
	found, listed, err := p.trunk.pinned(ctx)
	if err != nil || !listed {
		return err
	}
	if p.record.Pin = (pinRecord{Head: p.trunk.head}); len(found.Pins) > 0 {
		p.record.Pin.File = found.Pins[0].File
	}
	return nil
}

func (p *issuePass) timeoutSources(ctx context.Context, timeout policy.Setting) []evidence.Source {
	at := timeout.Source
	if !timeout.Set || at.File == "" || at.Line == 0 {
		return nil
	}
	if pin := &p.record.Pin; !pin.Blamed {
		origin, err := p.site.github.Blame(ctx, p.trunk.head, at.File, at.Line)
		if pin.Blamed = err == nil; err != nil { // one link is not worth holding the evidence back for
			p.Log.WarnContext(ctx, "cannot tell which pull request set the drain timeout", "error", err)
		} else if origin.Pull != nil {
			pin.SetBy = origin.Pull.Number
		}
	}
	// The branch, not its commit, or every merge would edit the comment.
	path := url.URL{Path: "/blob/" + p.repository.DefaultBranch + "/" + at.File, Fragment: fmt.Sprint("L", at.Line)}
	return []evidence.Source{{Label: fmt.Sprintf("%s:%d", at.File, at.Line), URL: p.repository.URL + path.String()}, {Pull: p.record.Pin.SetBy}}
}

// nextBump is nil for a repository that pins no version.
func (p *issuePass) nextBump(ctx context.Context, pin string) (*bump.Next, error) {
	if pin == "" {
		return nil, nil
	}
	if published, err := p.site.github.Releases(ctx, gh.Talos); err == nil {
		p.record.Releases = nil
		for _, release := range published {
			if !release.Prerelease {
				p.record.Releases = append(p.record.Releases, bump.Release{Version: release.Tag, Published: release.PublishedAt})
			}
		}
	} else if optional(err) != nil { // the last ones will do until the next sweep
		p.Log.WarnContext(ctx, "cannot read Talos's releases", "error", err)
	}
	open, err := openPulls.List(ctx, p.Store, p.site.id())
	if err != nil {
		return nil, err
	}
	var offers []bump.Offer
	for _, pull := range open {
		if pull.Rolls {
			offers = append(offers, bump.Offer{Pull: pull.Number, Version: pull.To})
		}
	}
	renovate, err := p.renovate(ctx)
	declared := p.trunk.Policy.Renovate
	return new(bump.Expect(pin, p.record.Releases, offers, renovate.Declare(declared.MinimumReleaseAge, declared.SeparateMinorPatch), p.Now())), err
}

func (p *issuePass) renovate(ctx context.Context) (bump.Renovate, error) {
	var files []repo.File
	for _, path := range bump.RenovateFiles {
		files = append(files, repo.File{Rev: p.trunk.head, Path: path})
	}
	read, err := p.site.github.Read(ctx, files)
	for _, file := range files {
		if data, found := read[file]; found {
			settings, broken := bump.ParseRenovate(file.Path, data, p.record.Pin.File)
			if broken != nil {
				unread := policy.Say("`%s` (%s)", policy.Quote(file.Path), policy.Quote(broken.Error()))
				settings = bump.Renovate{File: file.Path, Enabled: true, Unread: []policy.Text{unread}}
			}
			return settings, nil
		}
	}
	return bump.Renovate{}, err
}
