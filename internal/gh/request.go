package gh

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/go-github/v62/github"
	"github.com/shurcooL/githubv4"
)

// Answers are decoded into small structs of our own. go-github's lack fields
// that we need, and fail on a repository with a multi-select custom property.

// call sends body to path, which is under the API's root, and decodes the answer into result.
func (s *identity) call(ctx context.Context, method, path string, body, result any, options ...github.RequestOption) (*github.Response, error) {
	req, err := s.rest.NewRequest(method, path, body, options...)
	if err != nil {
		return nil, err
	}
	return s.rest.Do(ctx, req, result)
}

// path is under the repository. Each part is escaped but for its slashes, which branches and files have.
func (r *Repo) path(parts ...any) string {
	path := "repos/" + r.name
	for _, part := range parts {
		for segment := range strings.SplitSeq(fmt.Sprint(part), "/") {
			if segment == "." || segment == ".." {
				segment = strings.Repeat("%2E", len(segment))
			} else {
				segment = url.PathEscape(segment)
			}
			path += "/" + segment
		}
	}
	return path
}

func (r *Repo) call(ctx context.Context, method, path string, body, result any, options ...github.RequestOption) error {
	s, err := r.identity(ctx)
	if err != nil {
		return err
	}
	_, err = s.call(ctx, method, path, body, result, options...)
	return err
}

func (r *Repo) get(ctx context.Context, path string, result any) error {
	return r.call(ctx, http.MethodGet, path, nil, result)
}

// post creates something that notifies people, which GitHub limits most.
func (r *Repo) post(ctx context.Context, path string, body, result any) error {
	s, err := r.identity(ctx)
	if err != nil {
		return err
	}
	now := r.app.options.Now()
	if turn := s.posts.ReserveN(now, 1); turn.DelayFrom(now) > 0 {
		defer turn.CancelAt(now)
		return &RateLimitError{now.Add(turn.DelayFrom(now)), now}
	}
	_, err = s.call(ctx, http.MethodPost, path, body, result)
	return err
}

const (
	pageSize = 100
	maxPages = 100
)

// list reads every page of a listing that is a JSON array.
func list[T any](ctx context.Context, r *Repo, path string, query url.Values) ([]T, error) {
	return listIn(ctx, r, path, query, func(page []T) []T { return page })
}

// listIn reads every page of a listing whose items lie inside an object.
func listIn[Page, T any](ctx context.Context, r *Repo, path string, query url.Values, itemsOf func(Page) []T) ([]T, error) {
	s, err := r.identity(ctx)
	if err != nil {
		return nil, err
	}
	paged := url.Values{"per_page": {strconv.Itoa(pageSize)}}
	maps.Copy(paged, query)
	var all []T
	for number := 1; number <= maxPages; number++ {
		paged.Set("page", strconv.Itoa(number))
		var page Page
		resp, err := s.call(ctx, http.MethodGet, path+"?"+paged.Encode(), nil, &page)
		if err != nil {
			return nil, err
		}
		items := itemsOf(page)
		all = append(all, items...)
		// A full page can be "not modified" although a new one now follows it.
		if resp.NextPage == 0 && len(items) != pageSize {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the list is %w: over %d items", ErrTooLarge, maxPages*pageSize)
}

// query runs a GraphQL query, which can use $owner and $name besides the variables.
func (r *Repo) query(ctx context.Context, query any, variables map[string]any) error {
	s, err := r.identity(ctx)
	if err != nil {
		return err
	}
	owner, name, _ := strings.Cut(r.name, "/")
	variables["owner"], variables["name"] = githubv4.String(owner), githubv4.String(name)
	return s.graphQL.Query(ctx, query, variables)
}

type pageInfo struct {
	HasNextPage bool
	EndCursor   *githubv4.String
}

func convert[From, To any](items []From, to func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}

// clip cuts text to a number of bytes, which is what GitHub counts, on a rune boundary.
// It also mends what JSON would alter on the way, so that what was sent equals what is read back.
func clip(text string, limit int) string {
	const mark = "…"
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\uFFFD")
	if len(text) <= limit {
		return text
	}
	end := limit - len(mark)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}
