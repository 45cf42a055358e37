package gh

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/shurcooL/githubv4"
	"golang.org/x/sync/errgroup"

	"github.com/draingate/draingate/internal/repo"
)

// content is what a path holds at a commit. Nil is not known yet.
type content struct {
	data   []byte
	exists bool
}

// contentKey names content by its blob, which commits share, or else by its place.
type contentKey struct {
	repo, blob string
	place      repo.File
}

// Read implements repo.Source. Each revision is a commit's full SHA, and callers must not alter the content.
func (r *Repo) Read(ctx context.Context, files []repo.File) (map[repo.File][]byte, error) {
	found := map[repo.File][]byte{}
	keep := func(f repo.File, c *content) {
		if c.exists {
			found[f] = c.data
		}
	}
	var wanted []repo.File
	for _, f := range files {
		if err := r.checkSHA(f.Rev); err != nil {
			return nil, err
		}
		if c := r.remembered(f); c != nil {
			keep(f, c)
		} else {
			wanted = append(wanted, f)
		}
	}
	for batch := range slices.Chunk(wanted, 100) {
		contents, err := r.readBatch(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, f := range batch {
			r.app.cache.put(r.contentKey(f), contents[i], len(contents[i].data))
			keep(f, contents[i])
		}
	}
	return found, nil
}

func (r *Repo) contentKey(f repo.File) contentKey {
	if entry := r.knownListing(f.Rev)[f.Path]; entry.regular() {
		return contentKey{repo: r.name, blob: entry.SHA}
	}
	return contentKey{repo: r.name, place: f}
}

func (r *Repo) remembered(f repo.File) *content {
	if entries := r.knownListing(f.Rev); entries != nil && entries[f.Path].Type != "blob" {
		return &content{}
	}
	c, ok := cached[*content](r.app.cache, r.contentKey(f))
	if !ok {
		c, _ = cached[*content](r.app.cache, contentKey{repo: r.name, place: f})
	}
	return c
}

// readBatch asks GraphQL for all the files in one call, and REST for each one that it does not settle.
func (r *Repo) readBatch(ctx context.Context, files []repo.File) ([]*content, error) {
	contents := make([]*content, len(files))
	if len(files) > 1 {
		// GraphQL gives up on a batch that is too heavy, which REST can still read.
		err := r.readTexts(ctx, files, contents)
		if _, limited := errors.AsType[*RateLimitError](err); limited || errors.Is(err, context.DeadlineExceeded) {
			return nil, failed(err, "reading %d files in %s", len(files), r.name)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(6)
	for i, f := range files {
		if contents[i] == nil {
			group.Go(func() (err error) {
				contents[i], err = r.readOne(ctx, f)
				return failed(err, "reading %s in %s at %s", f.Path, r.name, f.Rev)
			})
		}
	}
	return contents, group.Wait()
}

// readTexts leaves out what GraphQL does not give byte for byte: large files, and other encodings than UTF-8.
func (r *Repo) readTexts(ctx context.Context, files []repo.File, into []*content) error {
	type object struct {
		Type string `graphql:"__typename"`
		Blob struct {
			Text     string
			ByteSize *int
		} `graphql:"... on Blob"`
	}
	var expressions []string
	for _, f := range files {
		expressions = append(expressions, f.Rev+":"+f.Path)
	}
	// A file reads as absent when its whole commit is, so the commits are asked for too.
	for _, f := range files {
		if !slices.Contains(expressions[len(files):], f.Rev) {
			expressions = append(expressions, f.Rev)
		}
	}
	// githubv4 takes a query as a struct, so one with a field for each object has to be made.
	fields, variables := make([]reflect.StructField, len(expressions)), map[string]any{}
	for i, expression := range expressions {
		fields[i] = reflect.StructField{
			Name: fmt.Sprint("O", i), Type: reflect.TypeFor[object](),
			Tag: reflect.StructTag(fmt.Sprintf(`graphql:"o%d: object(expression: $o%d)"`, i, i)),
		}
		variables[fmt.Sprint("o", i)] = githubv4.String(expression)
	}
	query := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "Repository", Type: reflect.StructOf(fields), Tag: `graphql:"repository(owner: $owner, name: $name)"`},
	}))
	if err := r.query(ctx, query.Interface(), variables); err != nil {
		return err
	}
	answer := func(i int) object { return query.Elem().Field(0).Field(i).Interface().(object) }
	for i, f := range files {
		switch got := answer(i); {
		case got.Blob.ByteSize != nil && *got.Blob.ByteSize == len(got.Blob.Text):
			into[i] = &content{data: []byte(got.Blob.Text[:min(len(got.Blob.Text), repo.MaxFileBytes+1)]), exists: true}
		case got.Type == "" && answer(slices.Index(expressions, f.Rev)).Type == "Commit":
			into[i] = &content{}
		}
	}
	return nil
}

func (r *Repo) readOne(ctx context.Context, f repo.File) (*content, error) {
	address := r.path("contents", f.Path) + "?ref=" + f.Rev
	var raw json.RawMessage
	err := r.get(ctx, address, &raw)
	// A commit that GitHub cannot find yet is a 404 too, and says nothing about the file.
	if errors.Is(err, ErrNotFound) && !strings.Contains(err.Error(), "No commit found") {
		return &content{}, nil
	}
	if directory := bytes.HasPrefix(raw, []byte("[")); err != nil || directory {
		return &content{}, err
	}
	var j struct {
		Encoding string
		Content  []byte // empty for a submodule or a dangling link
	}
	if err := json.Unmarshal(raw, &j); err != nil {
		return nil, err
	}
	if j.Encoding == "none" { // over 1 MB, so only served raw
		var data bytes.Buffer
		accept := func(req *http.Request) { req.Header.Set("Accept", "application/vnd.github.raw+json") }
		if err := r.call(context.WithValue(ctx, firstBytes{}, int64(repo.MaxFileBytes+1)), http.MethodGet, address, nil, &data, accept); err != nil {
			return nil, err
		}
		j.Content = data.Bytes()
	}
	return &content{data: j.Content, exists: true}, nil
}
