package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy/history"
)

// obey carries out the writers' new commands. The check does not wait for those that cannot be read or answered.
func (p *pullPass) obey(ctx context.Context) error {
	// A push that brings no comment is the common case, and saves a call. The sweep finds what this misses.
	if p.newHead() && p.pull.Comments == p.before.Comments && !p.record.Rolls {
		return nil
	}
	p.record.Unheard = p.record.Unheard || p.newHead()
	before := p.record
	if err := p.obeyComments(ctx); err != nil {
		p.record, p.unfinished = before, errors.Join(p.unfinished, err)
		return nil
	}
	p.record.Unheard = false
	return nil
}

func (p *pullPass) obeyComments(ctx context.Context) error {
	comments, err := p.site.github.Comments(ctx, p.pull.Number)
	if err != nil {
		return err
	}
	if !p.pull.Open && p.before.Head == "" {
		// A pull request that is only being read into the ledger has nobody waiting for an answer.
		comments = slices.DeleteFunc(comments, func(c gh.Comment) bool { return c.CreatedAt.Before(p.installed[p.site.cluster]) })
	}
	found, last, err := commands(ctx, p.site, comments, p.record.LastCommand)
	if err != nil || last == p.record.LastCommand {
		return err
	}
	for _, c := range found {
		if err := p.carryOut(ctx, c); err != nil {
			return err
		}
	}
	// Stored now, so that a retry does not obey twice, and so that the merge group sees an override.
	p.record.LastCommand = last
	if !p.pull.Open {
		return nil
	}
	return openPulls.Put(ctx, p.Store, p.site.item(p.pull.Number), p.record, p.Now())
}

func (p *pullPass) carryOut(ctx context.Context, c command) error {
	const longestReason = 500
	refuse := func(why string) error { return p.answer(ctx, p.site, c, gh.Confused, why) }
	switch c.verb {
	case "help":
		return p.answer(ctx, p.site, c, gh.Eyes, report.Help(""))
	case "history":
		others, err := p.Store.Attempts(ctx, store.Filter{Repository: p.site.name, Rolling: true, Last: 10 + len(p.attempts)})
		if err != nil {
			return err
		}
		others = slices.DeleteFunc(others, func(a history.Attempt) bool { return a.Pull == p.pull.Number })
		return p.answer(ctx, p.site, c, gh.Eyes, p.audience().History(p.pull.Number, p.attempts, others))
	case "", "override":
	default:
		return p.notUnderstood(ctx, p.site, c)
	}

	// A comment does not say which commit it means. It can only mean this one if the
	// head has not moved since the comments were last read, or nothing has happened since the comment.
	meantThisHead := !p.record.Unheard || !p.pull.UpdatedAt.After(c.CreatedAt)
	switch {
	case !p.pull.Open:
		return refuse("This pull request is closed, so there is nothing to judge.")
	case c.verb == "override" && c.args == "":
		return refuse("An override is recorded with its reason: `/drain-check override <reason>`.")
	case c.verb == "override" && c.UpdatedAt.After(c.CreatedAt):
		return refuse("That comment has been edited, so its words may not be its author's. Please give the override in a new one.")
	case !meantThisHead && (c.verb == "override" || p.pull.Fork):
		return refuse("The pull request changed around the time of that command, which counts for one commit only. Please look at the current one and give it again.")
	case c.verb == "override":
		override := history.Override{Head: p.pull.Head, By: c.Author, Reason: report.Clip(c.args, longestReason), At: c.CreatedAt}
		p.record.Overrides = append(p.record.Overrides, override)
		p.Log.InfoContext(ctx, "override", "repository", p.site.name, "pull", p.pull.Number, "head", override.Head, "by", override.By, "reason", override.Reason)
	}
	p.record.Asked, p.record.Vouched = true, p.pull.Head
	return p.answer(ctx, p.site, c, gh.Eyes, "")
}
