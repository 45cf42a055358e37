package gh

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// tree is the repository's files at one commit. What it reads is cached, since a commit never changes.
type tree struct {
	repo *Repo
	sha  string
}

func (r *Repo) at(sha string) *tree { return &tree{repo: r, sha: sha} }

type treeEntry struct {
	Path, Mode, Type, SHA string
	Size                  int
}

// regular is false for symbolic links and submodules.
func (e treeEntry) regular() bool { return e.Type == "blob" && e.Mode != "120000" }

// listing holds everything but directories, by path.
type listing map[string]treeEntry

type listingKey struct{ repo, commit string }

// List implements repo.Source. It takes a commit's full SHA, as Tip and Compare give it.
func (r *Repo) List(ctx context.Context, sha string) ([]string, error) {
	entries, err := r.at(sha).entries(ctx)
	paths := slices.Sorted(maps.Keys(entries))
	return slices.DeleteFunc(paths, func(path string) bool { return entries[path].Type != "blob" }), err
}

func (t *tree) checkSHA() error {
	if !fullSHA.MatchString(t.sha) {
		return fmt.Errorf("reading %s: %q is not a commit's full SHA", t.repo.name, t.sha)
	}
	return nil
}

// known is the listing if it is at hand, and otherwise nil.
func (t *tree) known() listing {
	entries, _ := cached[listing](t.repo.app.cache, listingKey{t.repo.name, t.sha})
	return entries
}

func (t *tree) entries(ctx context.Context) (listing, error) {
	if entries := t.known(); entries != nil {
		return entries, nil
	}
	if err := t.checkSHA(); err != nil {
		return nil, err
	}
	entries := listing{}
	if err := t.walk(ctx, t.sha, "", entries); err != nil {
		return nil, failed(err, "listing the files of %s at %s", t.repo.name, t.sha)
	}
	const entryBytes = 250
	t.repo.app.cache.put(listingKey{t.repo.name, t.sha}, entries, len(entries)*entryBytes)
	return entries, nil
}

// walk lists a directory in one call or, when GitHub cuts that short, each of its directories in turn.
func (t *tree) walk(ctx context.Context, sha, prefix string, into listing) error {
	var j struct {
		Tree      []treeEntry
		Truncated bool
	}
	path := t.repo.path("git/trees", sha)
	if err := t.repo.get(ctx, path+"?recursive=1", &j); err != nil {
		return err
	}
	descend := j.Truncated
	if descend {
		j.Tree = nil
		if err := t.repo.get(ctx, path, &j); err != nil {
			return err
		}
		if j.Truncated {
			return fmt.Errorf("the directory /%s is %w for GitHub to list", prefix, ErrTooLarge)
		}
	}
	for _, entry := range j.Tree {
		entry.Path = prefix + entry.Path
		if entry.Type != "tree" {
			into[entry.Path] = entry
		} else if descend {
			if err := t.walk(ctx, entry.SHA, entry.Path+"/", into); err != nil {
				return err
			}
		}
	}
	return nil
}
