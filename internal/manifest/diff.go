package manifest

import (
	"bytes"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/fix"
)

// Diff is what a change does to the objects that a repository declares. It never changes once made.
type Diff struct {
	before, after []*root
	pins          []policy.Candidate
	// changed has each object that some root declares differently, and the line that does it.
	changed map[id]policy.Source
}

// Assess judges a change with its manifests. A nil Diff is a change that has none.
func (d *Diff) Assess(in policy.Inputs, roll fix.Roll) policy.Assessment {
	return fix.Assess(in, d.Match(in.Snapshot), roll)
}

// Changed returns what going from base to head does to budgets, workloads and the like, or nil if it does nothing.
// It reads only the changed files unless one of them differs in a field that bears on a roll.
func Changed(ctx context.Context, reader repo.Reader, base, head string, changed []string) (*Diff, error) {
	diff, err := compare(ctx, reader, base, head, slices.Compact(slices.Sorted(slices.Values(changed))))
	if errors.Is(err, repo.ErrTooManyFiles) { // the match is then in doubt, and no retry helps
		return nil, nil
	}
	return diff, err
}

// revised is one changed file.
type revised struct{ before, after *file }

func compare(ctx context.Context, reader repo.Reader, base, head string, changed []string) (*Diff, error) {
	source := newCachedSource(reader.Source)
	paths := slices.DeleteFunc(slices.Clone(changed), func(path string) bool { return !mayHoldManifests(path) })
	read, err := source.Read(ctx, slices.Concat(filesAt(base, paths), filesAt(head, paths)))
	if err != nil {
		return nil, err
	}
	files, matters := map[string]revised{}, false
	for _, name := range paths {
		f := revised{newFile(name, read[repo.File{Rev: base, Path: name}]), newFile(name, read[repo.File{Rev: head, Path: name}])}
		files[name], matters = f, matters || f.before.fingerprint(changed) != f.after.fingerprint(changed)
	}
	if !matters {
		return nil, nil
	}

	reader.Source = source
	diff, built := &Diff{changed: map[id]policy.Source{}}, builds{}
	after, err := readTree(ctx, source, head, built)
	if err != nil {
		return nil, err
	}
	source.sameAt(head, base, changed)
	before, err := readTree(ctx, source, base, built)
	if err != nil {
		return nil, err
	}
	survey, err := reader.Survey(ctx, head)
	if err != nil {
		return nil, err
	}
	diff.pins, diff.before, diff.after = survey.Candidates, before.buildAll(before.recipes()), after.buildAll(after.recipes())
	diff.find(files, changed)
	if source.failure != nil || len(diff.changed) == 0 {
		return nil, source.failure
	}
	return diff, nil
}

func (t *tree) buildAll(recipes []recipe) (roots []*root) {
	for _, r := range recipes {
		built, _ := t.build(r)
		roots = append(roots, built)
	}
	return roots
}

// find notes each object that a root declares differently.
func (d *Diff) find(files map[string]revised, changed []string) {
	unrendered := unrenderedFolders(files, changed, slices.Concat(d.before, d.after))
	for _, pair := range [][2][]*root{{d.after, d.before}, {d.before, d.after}} {
		for _, r := range pair[0] {
			other := withKey(pair[1], r.key)
			for at, object := range r.objects {
				if _, seen := d.changed[at]; seen || other.broken || object.value == nil || object.equal(other.objects[at]) {
					continue
				}
				// A chart's values may well change in step with it.
				dir := path.Dir(object.origin.File) + "/"
				if !slices.ContainsFunc(unrendered, func(u string) bool { return strings.HasPrefix(dir, u) || strings.HasPrefix(u, dir) }) {
					d.changed[at] = changedLine(object.origin, r, files)
				}
			}
		}
	}
}

func withKey(roots []*root, key string) *root {
	if i := slices.IndexFunc(roots, func(r *root) bool { return r.key == key }); i >= 0 {
		return roots[i]
	}
	return &root{}
}

func (a declared) equal(b declared) bool {
	return a.value != nil && b.value != nil && bytes.Equal(essence(a.value), essence(b.value))
}

var mattersInValues = regexp.MustCompile(`(?i)replica|instances|available|disruption|pdb|autoscal`)

// unrenderedFolders are those in which the change touches replicas or budgets in a way that only Helm or Flux could tell.
func unrenderedFolders(files map[string]revised, changed []string, roots []*root) (folders []string) {
	templated := map[string]bool{}
	for _, r := range roots {
		for _, object := range r.objects {
			templated[object.origin.File] = templated[object.origin.File] || object.value == nil
		}
	}
	for _, name := range changed {
		chart, _, isTemplate := strings.Cut(name, "/templates/")
		f, read := files[name]
		switch {
		case isTemplate:
			folders = append(folders, path.Dir(chart)+"/")
		case !read:
		case templated[name], strings.Contains(path.Base(name), "values"), strings.Contains(f.after.text, "helm.toolkit.fluxcd.io"):
			if slices.ContainsFunc(udiff.Lines(f.before.text, f.after.text), func(e udiff.Edit) bool {
				return mattersInValues.MatchString(e.New + f.before.text[e.Start:e.End])
			}) {
				folders = append(folders, path.Dir(name)+"/")
			}
		}
	}
	return folders
}

var tellingLine = regexp.MustCompile(`(?i)available|replicas|instances|count`)

// changedLine is the line to annotate for an object: in its own document if that changed, else in what patches it.
func changedLine(origin policy.Source, r *root, files map[string]revised) policy.Source {
	for _, name := range slices.Concat([]string{origin.File}, r.files) {
		f, changed := files[name]
		if !changed || f.after.text == "" {
			continue
		}
		first := 0
		for _, h := range hunks(f.before.text, f.after.text) {
			for i := range max(1, len(h.added)) {
				line := min(h.newLine+i, strings.Count(strings.TrimSuffix(f.after.text, "\n"), "\n")+1)
				if name == origin.File && f.after.containing(line) != f.after.containing(origin.Line) {
					continue
				}
				if i < len(h.added) && tellingLine.MatchString(h.added[i]) {
					return policy.Source{File: name, Line: line}
				}
				if first == 0 {
					first = line
				}
			}
		}
		if first > 0 && (name == origin.File || !r.declaresIn(name)) {
			return policy.Source{File: name, Line: first}
		}
	}
	return origin
}

func (r *root) declaresIn(name string) bool {
	for _, object := range r.objects {
		if object.origin.File == name {
			return true
		}
	}
	return false
}
