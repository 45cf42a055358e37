package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
)

// CommentKey tells a pull request's one comment from the replies to its commands.
const CommentKey = "verdict"

// Pull looks at a pull request. For a new commit that rolls nothing, it stops after the change.
func (o *Observer) Pull(ctx context.Context, r Repo, number int) (*Seen, error) {
	pull, recheck, err := o.readPull(ctx, r, number)
	if err != nil {
		return nil, err
	}
	subject := gate.Subject{Kind: gate.PullKind, Pull: number, Head: pull.Head}
	if !pull.Fork {
		subject.Branch = pull.HeadBranch
	}
	s, err := o.begin(ctx, r, subject, pull.Repository)
	if err != nil {
		return nil, err
	}
	s.PR, s.Recheck = pullRequest(pull), recheck

	c, err := o.pullCommit(ctx, r, s, pull)
	if err != nil {
		return nil, err
	}
	s.Change, s.Rules = c.facts()
	if err := c.validatePolicy(ctx, r, &s.Change); err != nil {
		return nil, err
	}
	if err := o.readLedger(ctx, r, s, &c, pull); err != nil {
		return nil, err
	}
	if err := o.readConversation(ctx, r, s); err != nil {
		s.Conversation, s.Unfinished = gate.Conversation{Unread: true}, errors.Join(s.Unfinished, err)
	}

	asked := len(s.Conversation.Commands) > 0
	if !pull.Open || s.UnapprovedFork(s.Was) && !asked {
		return s, nil
	}
	if err := readEditor(ctx, r, s, s.Was); err != nil {
		return nil, err
	}
	return s, o.judgeHead(ctx, r, s, c, asked || s.Rerun)
}

// readPull also says when to read again, if GitHub does not show what its latest webhook did.
func (o *Observer) readPull(ctx context.Context, r Repo, number int) (pull gh.Pull, recheck time.Time, err error) {
	key := r.Key(queue.Pull, number)
	if pull, err = r.GitHub.Pull(ctx, number); err != nil {
		return pull, recheck, o.notFound(ctx, key, err)
	}
	said, again, err := o.lagging(ctx, key, lagLimit)
	switch {
	case err != nil || again.IsZero():
	case pull.UpdatedAt.Before(said.Updated):
		err = Skip{again}
	case said.Head != "" && pull.Head != said.Head: // either the read or the webhook is late
		recheck = again
	}
	return pull, recheck, err
}

func pullRequest(pull gh.Pull) gate.PullRequest {
	pr := gate.PullRequest{
		Open: pull.Open, Merged: pull.Merged, Fork: pull.Fork, Target: pull.Target(), OntoDefault: pull.Target() == pull.Repository.DefaultBranch,
		Head: pull.Head, MergeCommit: pull.MergeCommit, Body: pull.Body, Updated: pull.UpdatedAt, Comments: pull.Comments,
	}
	if !pull.Open {
		pr.Closed = cmp.Or(pull.MergedAt, pull.ClosedAt, pull.UpdatedAt)
	}
	return pr
}

func (o *Observer) pullCommit(ctx context.Context, r Repo, s *Seen, pull gh.Pull) (c commit, err error) {
	// Closing a pull request ends what it costs.
	if !pull.Open && !pull.Merged && (pull.Fork || s.Was.Head == pull.Head) {
		return c, nil
	}
	diff, err := r.GitHub.Changes(ctx, pull)
	if err == nil {
		c, err = o.readCommit(ctx, r, pull.Repository, diff, pull.Open && s.PR.OntoDefault, pull.Head)
	}
	if gh.Unavailable(err) && !pull.Open { // GitHub drops the commits of one that closed long ago
		return commit{}, nil
	}
	return o.orUnread(ctx, r, s, c, err)
}

// orUnread turns GitHub's refusal to show a commit into a check that says so, but gives a new one a moment to appear.
func (o *Observer) orUnread(ctx context.Context, r Repo, s *Seen, c commit, refusal error) (commit, error) {
	if !gh.Unavailable(refusal) {
		return c, refusal
	}
	_, again, err := o.lagging(ctx, r.KeyOf(s.Subject), 5*time.Second)
	if err != nil {
		return c, err
	}
	if !again.IsZero() && errors.Is(refusal, gh.ErrNotFound) {
		return c, Skip{again}
	}
	o.Log.WarnContext(ctx, "GitHub does not show a commit", "repository", r.Name, "head", s.Head, "error", refusal)
	if s.Was.Ruling.State != gate.Open {
		s.Recheck = s.Now.Add(10 * time.Second)
	}
	return o.unreadCommit(ctx, r)
}

func readEditor(ctx context.Context, r Repo, s *Seen, pull gate.State) (err error) {
	if pull.Checklist.Undone(s.PR.Body) {
		_, s.PR.EditedByBot, err = r.GitHub.BodyEditor(ctx, s.Pull)
	}
	return optional(err)
}

func (o *Observer) readConversation(ctx context.Context, r Repo, s *Seen) (err error) {
	// A push that brings no comment is the common case, and saves a call. The sweep finds what this misses.
	if was := s.Was; was.Head != s.Head && was.Comments == s.PR.Comments && !s.Change.Rolls() && !was.CommentsUnreadSincePush {
		return nil
	}
	if s.Comments, err = r.GitHub.Comments(ctx, s.Pull); err != nil {
		return err
	}
	s.CommentsRead = true
	if i := slices.IndexFunc(s.Comments, func(c gh.Comment) bool { return c.Is(CommentKey) }); i >= 0 {
		s.Conversation.Edited = s.Comments[i].UpdatedAt
	}
	// A pull request that is only being read into the ledger has nobody waiting for an answer.
	awaited := slices.DeleteFunc(slices.Clone(s.Comments), func(c gh.Comment) bool { return !s.PR.Open && c.CreatedAt.Before(s.Installed) })
	s.Conversation.Commands, s.Conversation.LastCommand, err = Commands(ctx, r, awaited, s.Was.LastCommand)
	if err == nil && s.Ledger.Recent == nil && len(s.Conversation.Commands)+len(s.Was.Replies) > 0 {
		s.Ledger.Recent, err = o.recentAttempts(ctx, r)
	}
	return err
}

// Commands returns the writers' commands that came after a comment, and the ID to pass as after next time.
// Anyone else's get no answer at all, so that they cannot make the App write.
func Commands(ctx context.Context, r Repo, comments []gh.Comment, after int64) (found []gate.Command, last int64, err error) {
	last = after
	writes := map[string]bool{}
	for _, comment := range comments {
		if comment.Mine || comment.ID <= after {
			continue
		}
		verb, args, isCommand := gate.ParseCommand(comment.Body)
		if !isCommand {
			continue
		}
		if _, asked := writes[comment.Author]; !asked {
			if writes[comment.Author], err = r.GitHub.CanWrite(ctx, comment.Author); err != nil {
				return nil, after, err
			}
		}
		if last = comment.ID; writes[comment.Author] {
			found = append(found, gate.Command{
				Comment: comment.ID, Author: comment.Author, Verb: verb, Args: args,
				At: comment.CreatedAt, Edited: comment.UpdatedAt.After(comment.CreatedAt),
			})
		}
	}
	return found, last, nil
}

func queueOf(queued gh.QueueHistory) gate.Queue {
	q := gate.Queue{Queued: queued.Entry != nil, ForcePushed: queued.ForcePushedAt}
	if q.Queued {
		q.Group, q.Parent = queued.Entry.Head, queued.Entry.Base
	}
	for _, e := range queued.Events {
		q.Moves = append(q.Moves, history.Move{At: e.At, Added: !e.Removed, Reason: string(e.Reason), By: e.Actor, Head: e.Group})
	}
	return q
}
