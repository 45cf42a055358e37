package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/fix"
)

// Diff is what a change does to the objects that a repository declares. It never changes once made.
type Diff struct {
	before, after []*root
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
	pin, err := pinPath(ctx, reader, head)
	if err != nil {
		return nil, err
	}
	diff.before, diff.after = before.buildAll(before.ownRecipes(pin)), after.buildAll(after.ownRecipes(pin))
	diff.find(files, changed)
	if source.failure != nil || len(diff.changed) == 0 {
		return nil, source.failure
	}
	return diff, nil
}

func pinPath(ctx context.Context, reader repo.Reader, rev string) (string, error) {
	survey, err := reader.Survey(ctx, rev)
	if err != nil || len(survey.Pins) == 0 {
		return "", err
	}
	return survey.Pins[0].File, nil
}

func (t *tree) buildAll(recipes []recipe) (roots []*root) {
	for _, r := range recipes {
		built, _ := t.build(r)
		roots = append(roots, built)
	}
	return roots
}

var (
	// mattersInPatch matches the parts of a patch that can bear on a roll, and mattersInValues those of a chart's values.
	mattersInPatch = regexp.MustCompile(`(?i)replicas|available|instances|affinity|topology|tolerations|selector|resources|` +
		`label|hard|priority|hostport|volumes|policy|enablePDB|\$patch`)
	mattersInValues = regexp.MustCompile(`(?i)replica|instances|available|disruption|pdb|autoscal`)
)

// fingerprint is all that a file by itself says about the judged objects. Most files say nothing.
func (f *file) fingerprint(changed []string) string {
	var said strings.Builder
	for _, d := range f.documents {
		switch {
		case slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(f.path)) && !strings.Contains(d.text, fluxGroup+"/"):
			said.WriteString(includes(d.root(), path.Dir(f.path), changed))
		case strings.Contains(d.text, fluxGroup) && d.group() == fluxGroup:
			said.WriteString(includes(lookup(d.root(), "spec"), ".", changed))
		case judged.mention.MatchString(d.text):
			resources, _ := d.resources() // a template says nothing
			for _, r := range resources {
				said.Write(r.fingerprint())
			}
		case strings.Contains(d.text, "/spec") && d.root() != nil && d.root().Kind == yaml.SequenceNode: // a JSON patch
			said.WriteString(mattering(d.root()))
		}
	}
	return said.String()
}

func (r resource) fingerprint() []byte {
	kind := judged.find(groupOf(r.APIVersion), r.Kind)
	if kind == nil {
		return nil
	}
	if object, err := r.decode(kind); err == nil && !bytes.Contains(r.raw, []byte(`"$patch"`)) {
		return append([]byte(kind.Name), essence(object)...)
	}
	return r.raw
}

var image = regexp.MustCompile(`"image":"[^"]*",?`)

// essence leaves out images, which change often and move no pod.
func essence(object cluster.Object) []byte { return image.ReplaceAll(cluster.JSON(object), nil) }

// includes is what a kustomization, Kustomize's or Flux's, does to the objects of files that have not changed themselves.
func includes(k *yaml.Node, dir string, changed []string) string {
	var entries []string
	for _, key := range []string{"resources", "bases", "components", "path"} {
		if n := lookup(k, key); n != nil {
			for _, entry := range append([]*yaml.Node{n}, n.Content...) {
				name := path.Join(dir, entry.Value)
				if entry.Value != "" && !remote.MatchString(entry.Value) && !slices.Contains(changed, name) &&
					!slices.Contains(changed, name+"/kustomization.yaml") {
					entries = append(entries, name)
				}
			}
		}
	}
	slices.Sort(entries)
	for _, key := range []string{"namespace", "targetNamespace", "namePrefix", "nameSuffix", "commonLabels", "labels", "replicas"} {
		if n := lookup(k, key); n != nil && (len(entries) > 0 || key == "replicas") {
			entries = append(entries, key+flatten(n))
		}
	}
	for _, key := range []string{"patches", "patchesStrategicMerge", "patchesJson6902", "replacements"} {
		if n := lookup(k, key); n != nil && len(n.Content) > 0 {
			entries = append(entries, mattering(n))
		}
	}
	return strings.Join(entries, "")
}

// mattering is the patches of a list that may bear on a roll. One in a file of its own may.
func mattering(list *yaml.Node) (said string) {
	for _, item := range list.Content {
		if text := flatten(item); mattersInPatch.MatchString(text) || strings.Contains(text, ".yaml") || strings.Contains(text, ".yml") {
			said += text
		}
	}
	return said
}

func flatten(n *yaml.Node) string {
	text := n.Value
	for _, child := range n.Content {
		text += fmt.Sprintf("(%s)", flatten(child))
	}
	return text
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

// hunk is a run of changed lines. The line numbers are those of its first line, before and after.
type hunk struct {
	oldLine, newLine, removed int
	added                     []string
}

func hunks(before, after string) (found []hunk) {
	offset, oldLine, grown := 0, 1, 0
	for _, e := range udiff.Lines(before, after) {
		oldLine += strings.Count(before[offset:e.Start], "\n")
		h := hunk{oldLine, oldLine + grown, len(lines(before[e.Start:e.End])), lines(e.New)}
		offset, grown = e.Start, grown+len(h.added)-h.removed
		if last := len(found) - 1; last >= 0 && found[last].oldLine+found[last].removed == h.oldLine {
			found[last].removed, found[last].added = found[last].removed+h.removed, append(found[last].added, h.added...)
		} else {
			found = append(found, h)
		}
	}
	return found
}

// lines keeps each line's ending.
func lines(text string) []string { return slices.Collect(strings.Lines(text)) }
