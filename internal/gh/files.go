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
	"sync"

	"github.com/shurcooL/githubv4"
	"golang.org/x/sync/errgroup"

	"github.com/draingate/draingate/internal/repo"
)

// fileKey names content by its blob when the listing is known, so that it is
// shared between commits, and otherwise by its place.
type fileKey struct{ repo, blob, commit, path string }

type file struct {
	content []byte
	exists  bool
}

// Read implements repo.Source. Each revision is a commit's full SHA, and callers must not alter the content.
func (r *Repo) Read(ctx context.Context, files []repo.File) (map[repo.File][]byte, error) {
	paths := map[string][]string{}
	for _, f := range files {
		paths[f.Rev] = append(paths[f.Rev], f.Path)
	}
	all := map[repo.File][]byte{}
	for sha := range paths {
		found, err := r.at(sha).read(ctx, paths[sha])
		if err != nil {
			return nil, err
		}
		for path, content := range found {
			all[repo.File{Rev: sha, Path: path}] = content
		}
	}
	return all, nil
}

func (t *tree) read(ctx context.Context, paths []string) (map[string][]byte, error) {
	if err := t.checkSHA(); err != nil {
		return nil, err
	}
	found := map[string][]byte{}
	missing := t.fromCache(paths, found)
	const few = 6
	if len(missing) > few {
		var err error
		if missing, err = t.readInBatches(ctx, missing, found); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(few)
	for _, path := range missing {
		group.Go(func() error {
			f, err := t.readOne(ctx, path)
			if err != nil {
				return failed(err, "reading %s in %s at %s", path, t.repo.name, t.sha)
			}
			mu.Lock()
			defer mu.Unlock()
			t.keep(path, f, found)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

func (t *tree) placeKey(path string) fileKey {
	return fileKey{repo: t.repo.name, commit: t.sha, path: path}
}

func (t *tree) key(entries listing, path string) fileKey {
	if entry := entries[path]; entry.regular() {
		return fileKey{repo: t.repo.name, blob: entry.SHA}
	}
	return t.placeKey(path)
}

// fromCache fills in what is already known, and returns the other paths.
func (t *tree) fromCache(paths []string, found map[string][]byte) (missing []string) {
	entries := t.known()
	for _, path := range paths {
		if entries != nil && entries[path].Type != "blob" {
			continue
		}
		f, ok := cached[file](t.repo.app.cache, t.key(entries, path))
		if !ok {
			f, ok = cached[file](t.repo.app.cache, t.placeKey(path))
		}
		if !ok {
			missing = append(missing, path)
		} else if f.exists {
			found[path] = f.content
		}
	}
	return missing
}

func (t *tree) keep(path string, f file, found map[string][]byte) {
	t.repo.app.cache.put(t.key(t.known(), path), f, len(f.content))
	if f.exists {
		found[path] = f.content
	}
}

func (t *tree) readOne(ctx context.Context, path string) (file, error) {
	address := t.repo.path("contents", path) + "?ref=" + t.sha
	var raw json.RawMessage
	err := t.repo.get(ctx, address, &raw)
	// A commit that GitHub cannot find yet is a 404 too, and says nothing about the file.
	if errors.Is(err, ErrNotFound) && !strings.Contains(err.Error(), "No commit found") {
		return file{}, nil
	}
	if directory := bytes.HasPrefix(raw, []byte("[")); err != nil || directory {
		return file{}, err
	}
	var j struct {
		Type, Encoding string
		Content        []byte
	}
	if err := json.Unmarshal(raw, &j); err != nil || j.Type != "file" {
		return file{}, err
	}
	if j.Encoding == "none" { // over 1 MB, so only served raw
		var content bytes.Buffer
		accept := func(req *http.Request) { req.Header.Set("Accept", "application/vnd.github.raw+json") }
		if err := t.repo.call(ctx, http.MethodGet, address, nil, &content, accept); err != nil {
			return file{}, err
		}
		j.Content = bytes.Clone(content.Bytes()[:min(content.Len(), repo.MaxFileBytes+1)])
	}
	return file{content: j.Content, exists: true}, nil
}

// readInBatches reads many files in each GraphQL call. It returns those that
// GraphQL does not give byte for byte: links, large files and other encodings.
func (t *tree) readInBatches(ctx context.Context, paths []string, found map[string][]byte) (rest []string, err error) {
	entries, err := t.entries(ctx)
	if err != nil {
		return nil, err
	}
	const batch, small = 100, 256 << 10
	var plain []string
	for _, path := range t.fromCache(paths, found) {
		if entry := entries[path]; entry.regular() && entry.Size <= small {
			plain = append(plain, path)
		} else {
			rest = append(rest, path)
		}
	}
	for chunk := range slices.Chunk(plain, batch) {
		texts, err := t.texts(ctx, chunk)
		if err != nil {
			return nil, failed(err, "reading %d files in %s at %s", len(chunk), t.repo.name, t.sha)
		}
		for i, path := range chunk {
			if len(texts[i]) == entries[path].Size {
				t.keep(path, file{content: []byte(texts[i]), exists: true}, found)
			} else {
				rest = append(rest, path)
			}
		}
	}
	return rest, nil
}

func (t *tree) texts(ctx context.Context, paths []string) ([]string, error) {
	type object struct {
		Blob struct{ Text string } `graphql:"... on Blob"`
	}
	// githubv4 takes a query as a struct, so one with a field for each file has to be made.
	fields := make([]reflect.StructField, len(paths))
	variables := map[string]any{}
	for i, path := range paths {
		fields[i] = reflect.StructField{
			Name: fmt.Sprint("F", i), Type: reflect.TypeFor[object](),
			Tag: reflect.StructTag(fmt.Sprintf(`graphql:"f%d: object(expression: $f%d)"`, i, i)),
		}
		variables[fmt.Sprint("f", i)] = githubv4.String(t.sha + ":" + path)
	}
	query := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "Repository", Type: reflect.StructOf(fields), Tag: `graphql:"repository(owner: $owner, name: $name)"`},
	}))
	if err := t.repo.query(ctx, query.Interface(), variables); err != nil {
		return nil, err
	}
	texts := make([]string, len(paths))
	for i := range texts {
		texts[i] = query.Elem().Field(0).Field(i).Interface().(object).Blob.Text
	}
	return texts, nil
}
