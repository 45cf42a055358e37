package gh

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
)

// Issue is an issue. GitHub serves a pull request as one too.
type Issue struct {
	Number                   int
	Title, Body, Author, URL string
	Open, IsPull             bool
	// Mine is true when the App opened it.
	Mine                 bool
	CreatedAt, UpdatedAt time.Time
}

func (r *Repo) issue(i *github.Issue) Issue {
	return Issue{
		Number: i.GetNumber(), Title: i.GetTitle(), Body: i.GetBody(), Author: i.User.GetLogin(), URL: i.GetHTMLURL(),
		Open: i.GetState() == "open", IsPull: i.IsPullRequest(), Mine: r.mine(i.User),
		CreatedAt: i.GetCreatedAt().Time, UpdatedAt: i.GetUpdatedAt().Time,
	}
}

// Issue reads one issue. A deleted one is ErrGone.
func (r *Repo) Issue(ctx context.Context, number int) (Issue, error) {
	got, _, err := r.rest.Issues.Get(ctx, r.owner, r.repo, number)
	if err != nil {
		return Issue{}, failed(err, "reading %s#%d", r.name, number)
	}
	return r.issue(got), nil
}

// ownIssues lists the issues that the App has opened for a key, oldest first. The state is "open" or "all".
func (r *Repo) ownIssues(ctx context.Context, key, state string) ([]Issue, error) {
	s, err := r.identity(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := pages(func(page github.ListOptions) ([]*github.Issue, *github.Response, error) {
		options := &github.IssueListByRepoOptions{State: state, Creator: *s.login.Load(), Direction: "asc", ListOptions: page}
		return r.rest.Issues.ListByRepo(ctx, r.owner, r.repo, options)
	})
	others := func(i Issue) bool { return !i.Mine || !strings.HasPrefix(i.Body, marker(key)) }
	return slices.DeleteFunc(convert(listed, r.issue), others), failed(err, "listing the App's issues in %s", r.name)
}

// RedactOwnIssues gives a body to every issue that the App has opened for a key, closed ones too.
func (r *Repo) RedactOwnIssues(ctx context.Context, key, body string) error {
	issues, err := r.ownIssues(ctx, key, "all")
	want := &github.IssueRequest{Body: new(marked(key, body))}
	for _, issue := range issues {
		if sameText(issue.Body, *want.Body, true) {
			continue
		}
		if _, _, err := r.rest.Issues.Edit(ctx, r.owner, r.repo, issue.Number, want); err != nil {
			return failed(err, "redacting %s#%d", r.name, issue.Number)
		}
	}
	return err
}

// OwnIssue is the App's open issue for a key, which it opens with this title and body if there is none.
func (r *Repo) OwnIssue(ctx context.Context, key, title, body string) (Issue, error) {
	open, err := r.ownIssues(ctx, key, "open")
	if err != nil {
		return Issue{}, err
	}
	if len(open) > 0 {
		return open[0], nil
	}
	var created *github.Issue
	want := &github.IssueRequest{Title: new(clip(title, 255)), Body: new(marked(key, body))}
	if err := r.post(ctx, func() (_ *github.User, err error) {
		created, _, err = r.rest.Issues.Create(ctx, r.owner, r.repo, want)
		return created.GetUser(), err
	}); err != nil {
		return Issue{}, failed(err, "opening an issue in %s", r.name)
	}
	return r.issue(created), nil
}

// CloseOwnIssue closes an issue that the App opened, and leaves anyone else's alone.
func (r *Repo) CloseOwnIssue(ctx context.Context, number int) error {
	issue, err := r.Issue(ctx, number)
	if err != nil || !issue.Mine || !issue.Open {
		return err
	}
	_, _, err = r.rest.Issues.Edit(ctx, r.owner, r.repo, number, &github.IssueRequest{State: new("closed")})
	return failed(err, "closing %s#%d", r.name, number)
}
