package gh

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/draingate/draingate/internal/report"
)

// Comment is a comment on an issue or a pull request.
type Comment struct {
	ID int64
	// Number is the issue's or the pull request's.
	Number            int
	OnPull            bool
	Author, Body, URL string
	// Bot is true for any App's comment, and Mine for this App's.
	Bot, Mine            bool
	CreatedAt, UpdatedAt time.Time
}

type commentJSON struct {
	ID        int64
	Body      string
	User      userJSON
	HTMLURL   string             `json:"html_url"`
	IssueURL  string             `json:"issue_url"`
	CreatedAt time.Time          `json:"created_at"`
	UpdatedAt time.Time          `json:"updated_at"`
	Via       struct{ ID int64 } `json:"performed_via_github_app"`
}

// mine says whether the App wrote something. An App acting for a person is not that App's own word.
func (r *Repo) mine(author userJSON, via int64) bool {
	r.app.mu.Lock()
	defer r.app.mu.Unlock()
	slug := r.app.byRepo[r.name].installation.Slug
	if slug == "" && via == 0 { // any App's may be ours; to take none for that would repeat every comment
		return strings.HasSuffix(author.Login, "[bot]")
	}
	return author.Login == slug+"[bot]" || author.Type == "Bot" && via == r.app.ID()
}

func (r *Repo) comment(j commentJSON) Comment {
	number, _ := strconv.Atoi(path.Base(j.IssueURL))
	return Comment{
		ID: j.ID, Number: number, OnPull: path.Base(path.Dir(j.HTMLURL)) == "pull", Author: j.User.Login, Body: j.Body, URL: j.HTMLURL,
		Bot: j.User.Type == "Bot", Mine: r.mine(j.User, j.Via.ID), CreatedAt: j.CreatedAt, UpdatedAt: j.UpdatedAt,
	}
}

// Comments lists the comments on an issue or a pull request, oldest first.
func (r *Repo) Comments(ctx context.Context, number int) ([]Comment, error) {
	all, err := list[commentJSON](ctx, r, r.path("issues", number, "comments"), nil)
	comments := convert(all, r.comment)
	for i := range comments {
		comments[i].Number = number
	}
	return comments, failed(err, "listing the comments on %s#%d", r.name, number)
}

// RecentComments lists the whole repository's comments written or edited since a time, oldest first.
func (r *Repo) RecentComments(ctx context.Context, since time.Time) ([]Comment, error) {
	// Asking from the full hour keeps the address the same between polls, so they can be conditional.
	query := url.Values{"since": {since.UTC().Truncate(time.Hour).Format(time.RFC3339)}}
	all, err := list[commentJSON](ctx, r, r.path("issues/comments"), query)
	all = slices.DeleteFunc(all, func(j commentJSON) bool { return j.UpdatedAt.Before(since.Truncate(time.Second)) })
	return convert(all, r.comment), failed(err, "listing the recent comments in %s", r.name)
}

// Draft is a comment that the App keeps exactly one of.
type Draft struct {
	// Key tells it from the App's other comments there: "verdict", or "reply-123" for something said once.
	Key  string
	Body string
	// Refresh writes the comment even if only its report.Ticking parts differ.
	Refresh bool
	// EditOnly leaves a conversation alone that does not have the comment yet.
	EditOnly bool
	// CreateOnly leaves the comment as it is once it exists.
	CreateOnly bool
}

// sameText forgives what GitHub alters, and what changes with the clock unless that is to be refreshed.
func sameText(a, b string, refresh bool) bool {
	plain := func(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }
	return plain(a) == plain(b) || !refresh && report.Same(a, b)
}

// Marker opens every comment and issue that the App writes.
const Marker = "<!-- draingate:"

// marker counts only as the first line, since quoted text may hold anything.
func marker(key string) string { return Marker + url.QueryEscape(key) + " -->" }

func marked(key, body string) string { return clip(marker(key)+"\n"+body, report.MaxBytes) }

// Is says whether this is the App's comment for a Draft's key. Anyone can paste the marker, so the author counts too.
func (c Comment) Is(key string) bool { return c.Mine && strings.HasPrefix(c.Body, marker(key)) }

// PublishComment makes a conversation hold the draft once, and says whether that took a write.
func (r *Repo) PublishComment(ctx context.Context, number int, draft Draft) (bool, error) {
	have, err := r.Comments(ctx, number)
	if err != nil {
		return false, err
	}
	return r.ReplaceComment(ctx, number, have, draft)
}

// ReplaceComment is PublishComment for a caller that has just read Comments.
func (r *Repo) ReplaceComment(ctx context.Context, number int, have []Comment, draft Draft) (bool, error) {
	own := slices.DeleteFunc(slices.Clone(have), func(c Comment) bool { return !c.Is(draft.Key) })
	want := github.IssueComment{Body: new(marked(draft.Key, draft.Body))}
	if len(own) == 0 {
		if draft.EditOnly {
			return false, nil
		}
		err := r.post(ctx, r.path("issues", number, "comments"), want, nil)
		return err == nil, failed(err, "commenting on %s#%d", r.name, number)
	}
	// A write that timed out can still land after its retry has.
	for _, twin := range own[1:] {
		if err := r.call(ctx, http.MethodDelete, r.path("issues/comments", twin.ID), nil, nil); err != nil && !errors.Is(err, ErrNotFound) {
			return false, failed(err, "removing a repeated comment on %s#%d", r.name, number)
		}
	}
	if draft.CreateOnly || sameText(own[0].Body, *want.Body, draft.Refresh) {
		return len(own) > 1, nil
	}
	err := r.call(ctx, http.MethodPatch, r.path("issues/comments", own[0].ID), want, nil)
	return err == nil, failed(err, "editing the comment on %s#%d", r.name, number)
}

// Reaction is an emoji on a comment.
type Reaction string

// The reactions that answer a command.
const (
	Eyes     Reaction = "eyes"
	Confused Reaction = "confused"
)

// React adds the App's reaction to a comment. GitHub keeps one of each kind, however often it is sent.
func (r *Repo) React(ctx context.Context, comment int64, reaction Reaction) error {
	body := github.Reaction{Content: new(string(reaction))}
	err := r.call(ctx, http.MethodPost, r.path("issues/comments", comment, "reactions"), body, nil)
	return failed(err, "reacting to comment %d in %s", comment, r.name)
}

// CanWrite says whether a login may push to the repository. A comment's author_association does not tell that.
func (r *Repo) CanWrite(ctx context.Context, login string) (bool, error) {
	var j struct{ Permission string }
	err := r.get(ctx, r.path("collaborators", login, "permission"), &j)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return j.Permission == "admin" || j.Permission == "write", failed(err, "reading the rights of %s in %s", login, r.name)
}
