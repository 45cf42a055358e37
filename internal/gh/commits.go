package gh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}(?:[0-9a-f]{24})?$`)

// Tip is the commit that a branch points at.
func (r *Repo) Tip(ctx context.Context, branch string) (string, error) {
	var j struct{ Object, Commit struct{ SHA string } }
	err := r.get(ctx, r.path("git/ref/heads", branch), &j)
	if Unavailable(err) { // only this call follows a renamed branch
		err = r.get(ctx, r.path("branches", branch), &j)
	}
	return cmp.Or(j.Object.SHA, j.Commit.SHA), failed(err, "reading the branch %s of %s", branch, r.name)
}

// Diff is what merging a commit into a base would change.
type Diff struct {
	// Base is the base's commit now. When that is the default branch, the policy file is read here.
	Base string
	// MergeBase is where the two parted, so it holds the old values of Files.
	MergeBase string
	// Files is sorted. A rename is there under both names.
	Files []string
	// Written are those that GitHub says the commit adds or alters, so it must have them.
	Written []string
	// Partial is set when more files differ than GitHub will list.
	Partial bool
}

// GitHub lists no more files than these, and does not say when it stops.
const (
	mostCompared = 300
	mostInPull   = 3000
)

type changedFile struct {
	Filename, Status string
	Previous         string `json:"previous_filename"`
}

func (d *Diff) setFiles(files []changedFile) {
	d.Files, d.Written = nil, nil
	for _, file := range files {
		d.Files = append(d.Files, file.Filename, cmp.Or(file.Previous, file.Filename))
		if file.Status != "removed" {
			d.Written = append(d.Written, file.Filename)
		}
	}
	slices.Sort(d.Files)
	d.Files = slices.Compact(d.Files)
}

// Compare takes a branch or commit as base, and a commit as head. It is one call, unless very many files differ.
func (r *Repo) Compare(ctx context.Context, base, head string) (Diff, error) {
	var j struct {
		Base      struct{ SHA string } `json:"base_commit"`
		MergeBase struct{ SHA string } `json:"merge_base_commit"`
		Files     []changedFile
	}
	err := r.get(ctx, r.path("compare", base+"..."+head)+"?per_page=1", &j)
	if err == nil && j.Files == nil && j.MergeBase.SHA != head {
		err = fmt.Errorf("listing the files is %w", ErrUnsupported)
	}
	if err == nil && j.Base.SHA == "" {
		if j.Base.SHA = base; !fullSHA.MatchString(base) {
			j.Base.SHA, err = r.Tip(ctx, base)
		}
	}
	if err != nil {
		return Diff{}, failed(err, "comparing %s with %s in %s", head, base, r.name)
	}
	diff := Diff{Base: j.Base.SHA, MergeBase: cmp.Or(j.MergeBase.SHA, j.Base.SHA)}
	if diff.setFiles(j.Files); len(j.Files) < mostCompared {
		return diff, nil
	}
	all, err := r.differing(ctx, diff.MergeBase, head)
	if diff.Partial = Unavailable(err) || errors.Is(err, ErrTooLarge); diff.Partial {
		return diff, nil
	}
	diff.Files = all
	return diff, err
}

// Changes is what a pull request changes. Where a comparison cannot tell, it goes by the pull request's own list of files.
func (r *Repo) Changes(ctx context.Context, pull Pull) (Diff, error) {
	base := pull.BaseBranch
	if !pull.Open {
		base = pull.Base // the branch may hold the change by now, or be gone
	}
	diff, err := r.Compare(ctx, base, pull.Head)
	if !diff.Partial && (!Unavailable(err) || !pull.Open) {
		return diff, err
	}
	if err != nil {
		tip, err := r.Tip(ctx, base)
		if err != nil && !Unavailable(err) {
			return Diff{}, err
		}
		diff = Diff{Base: cmp.Or(tip, pull.Base), MergeBase: pull.Base}
	}
	files, err := list[changedFile](ctx, r, r.path("pulls", pull.Number, "files"), nil)
	if diff.Partial = Unavailable(err) || len(files) >= mostInPull; diff.Partial {
		return diff, nil
	}
	diff.setFiles(files)
	return diff, failed(err, "listing the files of %s#%d", r.name, pull.Number)
}

func (r *Repo) differing(ctx context.Context, before, after string) ([]string, error) {
	was, err := r.listing(ctx, before)
	if err != nil {
		return nil, err
	}
	is, err := r.listing(ctx, after)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, side := range []listing{was, is} {
		for path := range side {
			if was[path] != is[path] {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
