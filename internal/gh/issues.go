package gh

import (
	"context"
	"net/http"
	"net/url"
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

type issueJSON struct {
	Number             int
	Title, Body, State string
	User               userJSON
	HTMLURL            string             `json:"html_url"`
	Pull               *struct{}          `json:"pull_request"`
	CreatedAt          time.Time          `json:"created_at"`
	UpdatedAt          time.Time          `json:"updated_at"`
	Via                struct{ ID int64 } `json:"performed_via_github_app"`
}

func (r *Repo) issue(j issueJSON) Issue {
	return Issue{
		Number: j.Number, Title: j.Title, Body: j.Body, Author: j.User.Login, URL: j.HTMLURL, Open: j.State == "open",
		IsPull: j.Pull != nil, Mine: r.mine(j.User, j.Via.ID), CreatedAt: j.CreatedAt, UpdatedAt: j.UpdatedAt,
	}
}

// Issue reads one issue. A deleted one is ErrGone.
func (r *Repo) Issue(ctx context.Context, number int) (Issue, error) {
	var j issueJSON
	if err := r.get(ctx, r.path("issues", number), &j); err != nil {
		return Issue{}, failed(err, "reading %s#%d", r.name, number)
	}
	return r.issue(j), nil
}

// OwnIssue is the App's open issue for a key, which it opens with this title and body if there is none.
func (r *Repo) OwnIssue(ctx context.Context, key, title, body string) (Issue, error) {
	s, err := r.identity(ctx)
	if err != nil {
		return Issue{}, err
	}
	query := url.Values{"state": {"open"}, "creator": {s.installation.Slug + "[bot]"}, "direction": {"asc"}}
	open, err := list[issueJSON](ctx, r, r.path("issues"), query)
	if err != nil {
		return Issue{}, failed(err, "listing the App's issues in %s", r.name)
	}
	issues := convert(open, r.issue)
	if i := slices.IndexFunc(issues, func(i Issue) bool { return i.Mine && strings.HasPrefix(i.Body, marker(key)) }); i >= 0 {
		return issues[i], nil
	}
	var j issueJSON
	if err := r.post(ctx, r.path("issues"), github.IssueRequest{Title: new(clip(title, 255)), Body: new(marked(key, body))}, &j); err != nil {
		return Issue{}, failed(err, "opening an issue in %s", r.name)
	}
	return r.issue(j), nil
}

// CloseOwnIssue closes an issue that the App opened, and leaves anyone else's alone.
func (r *Repo) CloseOwnIssue(ctx context.Context, number int) error {
	issue, err := r.Issue(ctx, number)
	if err != nil || !issue.Mine || !issue.Open {
		return err
	}
	err = r.call(ctx, http.MethodPatch, r.path("issues", number), github.IssueRequest{State: new("closed")}, nil)
	return failed(err, "closing %s#%d", r.name, number)
}
