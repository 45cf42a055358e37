package gh

import (
	"context"
	"fmt"
	"regexp"
	"slices"
)

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}(?:[0-9a-f]{24})?$`)

// Tip is the commit that a branch points at.
func (r *Repo) Tip(ctx context.Context, branch string) (string, error) {
	var ref struct{ Object struct{ SHA string } }
	err := r.get(ctx, r.path("git/ref/heads", branch), &ref)
	return ref.Object.SHA, failed(err, "reading the branch %s of %s", branch, r.name)
}

// Diff is what merging a commit into a base would change.
type Diff struct {
	// Base is the base's commit now. When that is the default branch, the policy file is read here.
	Base string
	// MergeBase is where the two parted, so it holds the old values of Files.
	MergeBase string
	// Files is sorted and complete. A rename is there under both names.
	Files []string
}

// Compare takes a branch or commit as base, and a commit as head. It is one call, unless very many files differ.
func (r *Repo) Compare(ctx context.Context, base, head string) (Diff, error) {
	const listed = 300 // GitHub lists no more, and does not say when it stops
	var j struct {
		Base      struct{ SHA string } `json:"base_commit"`
		MergeBase struct{ SHA string } `json:"merge_base_commit"`
		Files     []struct {
			Filename string
			Previous string `json:"previous_filename"`
		}
	}
	if err := r.get(ctx, r.path("compare", base+"..."+head)+"?per_page=1", &j); err != nil {
		return Diff{}, failed(err, "comparing %s with %s in %s", head, base, r.name)
	}
	if j.Base.SHA == "" || j.MergeBase.SHA == "" {
		return Diff{}, fmt.Errorf("comparing %s with %s in %s: GitHub's answer names no base", head, base, r.name)
	}
	diff := Diff{Base: j.Base.SHA, MergeBase: j.MergeBase.SHA}
	for _, file := range j.Files {
		diff.Files = append(diff.Files, file.Filename)
		if file.Previous != "" {
			diff.Files = append(diff.Files, file.Previous)
		}
	}
	if len(j.Files) >= listed {
		var err error
		if diff.Files, err = r.differing(ctx, diff.MergeBase, head); err != nil {
			return Diff{}, err
		}
	}
	slices.Sort(diff.Files)
	diff.Files = slices.Compact(diff.Files)
	return diff, nil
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
	return paths, nil
}
