package manifest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

// tree is the files of one revision, or of a folder on disk.
type tree struct {
	// paths are the files that may hold manifests, sorted.
	paths  []string
	exists func(path string) bool
	read   func(path string) ([]byte, error)
	files  map[string]*file
	built  builds
}

func (t *tree) file(name string) (*file, error) {
	if f := t.files[name]; f != nil {
		return f, nil
	}
	data, err := t.read(name)
	if err != nil {
		return nil, err
	}
	t.files[name] = newFile(name, data)
	return t.files[name], nil
}

var (
	yamlPath = regexp.MustCompile(`(?i)\.ya?ml$|(^|/)Kustomization$`)
	// What these folders hold is never applied as it stands.
	unappliedPath = regexp.MustCompile(
		`(^|/)(\.[^/]+|testdata|fixtures|tests|docs?|examples?|samples|vendor|node_modules|archived?|templates)/`)
)

func mayHoldManifests(path string) bool {
	return yamlPath.MatchString(path) && !unappliedPath.MatchString(path)
}

// readTree reads a revision's YAML files at once, and any other when a kustomization names it.
func readTree(ctx context.Context, source *cachedSource, rev string, built builds) (*tree, error) {
	all, err := source.List(ctx, rev)
	if err != nil {
		return nil, fmt.Errorf("listing the repository's files: %w", err)
	}
	all = slices.Sorted(slices.Values(all))
	t := &tree{files: map[string]*file{}, built: built}
	t.paths = slices.DeleteFunc(slices.Clone(all), func(path string) bool { return !mayHoldManifests(path) })
	t.exists = func(path string) bool { return has(all, path) }
	t.read = func(path string) ([]byte, error) {
		if !t.exists(path) {
			return nil, fmt.Errorf("%s does not exist", path)
		}
		read, err := source.Read(ctx, []repo.File{{Rev: rev, Path: path}})
		return read[repo.File{Rev: rev, Path: path}], err
	}
	_, err = source.Read(ctx, filesAt(rev, t.paths))
	return t, err
}

// root is what is applied as one: the path of a Flux Kustomization, a Kustomize folder that no other includes, or loose files.
type root struct {
	// key is the same at any revision.
	key string
	// folders are on its own path, or on that of the file that applies it.
	folders []clusterFolder
	// keeps is set when what leaves the repository stays in the cluster.
	keeps bool
	// broken is set when it does not build, so that what it holds is not known.
	broken  bool
	objects map[id]declared
	files   []string
}

// declared is an object as a root builds it. Its value is nil when that cannot be known.
type declared struct {
	value  cluster.Object
	origin policy.Source
}

// recipe is a root that has yet to be built.
type recipe struct {
	root
	dir           string
	kustomization types.Kustomization
	loose         bool
}

// recipes finds the roots of a revision.
func (t *tree) recipes() (recipes []recipe) {
	var folders []string
	included, named := map[string]bool{}, t.clusterFolders()
	for _, name := range t.paths {
		if dir := path.Dir(name); slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
			k, _ := t.kustomization(name) // its own build reports that
			for _, entry := range slices.Concat(k.Resources, k.Components) {
				included[path.Join(dir, entry)] = true
			}
			folders, included[dir] = append(folders, dir), included[dir] || k.Kind == types.ComponentKind
		}
	}
	for _, d := range t.fluxKustomizations() {
		if r, ok := t.fluxRecipe(d); ok {
			for _, entry := range r.kustomization.Resources {
				included[path.Join(r.dir, entry)] = true
			}
			r.folders = append(named(path.Dir(d.path)), named(r.dir)...)
			if d.get("spec", "suspend") != "true" && lookup(d.root(), "spec", "kubeConfig") == nil { // the second is for another cluster
				recipes = append(recipes, r)
			}
		}
	}
	for _, dir := range folders {
		if !included[dir] {
			recipes = append(recipes, recipe{root: root{key: dir, folders: named(dir)}, dir: dir, kustomization: including(".")})
		}
	}
	loose := map[string][]string{}
	for _, name := range t.paths {
		if !included[name] && t.standsAlone(path.Dir(name)) {
			loose[path.Dir(name)] = append(loose[path.Dir(name)], path.Base(name))
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(loose)) {
		recipes = append(recipes, recipe{root{key: dir + "/*", folders: named(dir)}, dir, including(loose[dir]...), true})
	}
	return recipes
}

func including(entries ...string) types.Kustomization { return types.Kustomization{Resources: entries} }

// standsAlone reports whether a folder is outside every kustomization and chart, which would have had to list its files.
func (t *tree) standsAlone(dir string) bool {
	return t.kustomizationIn(dir) == "" && !t.exists(path.Join(dir, "Chart.yaml")) && (dir == "." || t.standsAlone(path.Dir(dir)))
}

const fluxGroup = "kustomize.toolkit.fluxcd.io"

func (t *tree) fluxKustomizations() (found []*document) {
	for _, name := range t.paths {
		f, err := t.file(name)
		if err != nil || !strings.Contains(f.text, fluxGroup) {
			continue
		}
		for _, d := range f.documents {
			if d.group() == fluxGroup && d.get("kind") == "Kustomization" && d.get("spec", "path") != "" {
				found = append(found, d)
			}
		}
	}
	return found
}

// fluxRecipe is the kustomization that Flux generates. It reports false for a path that this repository does not have.
func (t *tree) fluxRecipe(d *document) (recipe, bool) {
	var flux struct {
		Spec struct {
			TargetNamespace, NamePrefix, NameSuffix string
			Patches                                 []types.Patch
			Components                              []string
			Prune                                   *bool
		}
	}
	dir := t.fluxFolder(path.Clean(strings.TrimPrefix(d.get("spec", "path"), "/")))
	raw, err := d.json()
	if err != nil || json.Unmarshal(raw, &flux) != nil || dir == "" || dir == "." && d.get("spec", "sourceRef", "name") != "flux-system" {
		return recipe{}, false
	}
	spec, k := flux.Spec, including(t.entries(dir)...)
	k.Namespace, k.NamePrefix, k.NameSuffix = spec.TargetNamespace, spec.NamePrefix, spec.NameSuffix
	k.Patches, k.Components = spec.Patches, spec.Components
	return recipe{dir: dir, kustomization: k, root: root{
		key: d.path + " " + d.get("metadata", "name"), keeps: spec.Prune != nil && !*spec.Prune, files: []string{d.path},
	}}, true
}

// fluxFolder finds a path from the root of a Flux source, which may be an artifact made from one folder of the repository.
func (t *tree) fluxFolder(given string) (found string) {
	if given == "." || len(t.under(given)) > 0 {
		return given
	}
	for _, name := range t.paths {
		if before, _, has := strings.Cut(name, "/"+given+"/"); has && strings.Contains(given, "/") {
			if found != "" && found != before+"/"+given {
				return ""
			}
			found = before + "/" + given
		}
	}
	return found
}

// under returns the paths in a folder, at any depth.
func (t *tree) under(dir string) []string {
	if dir == "." {
		return t.paths
	}
	from, _ := slices.BinarySearch(t.paths, dir+"/")
	to, _ := slices.BinarySearch(t.paths, dir+"0") // the character after the slash
	return t.paths[from:to]
}

// entries lists a folder as Flux does: every file in it at any depth, but a folder that has a kustomization as one.
func (t *tree) entries(dir string) (entries []string) {
	if t.kustomizationIn(dir) != "" {
		return []string{"."}
	}
	for _, name := range t.under(dir) {
		entry := strings.TrimPrefix(name, dir+"/")
		for parent := path.Dir(entry); parent != "."; parent = path.Dir(parent) {
			if t.kustomizationIn(path.Join(dir, parent)) != "" {
				entry = parent
			}
		}
		entries = append(entries, entry)
	}
	return slices.Compact(entries)
}

// build gives the root's objects of the judged kinds, and the patches that went into them.
func (t *tree) build(r recipe) (*root, []*document) {
	built, b := r.root, &build{tree: t, kinds: judged}
	built.objects = map[id]declared{}
	var resources []resource
	if r.loose {
		resources = b.readLoose(r.dir, r.kustomization.Resources)
	} else {
		var err error
		resources, err = b.run(r.dir, r.kustomization)
		built.broken = err != nil
	}
	built.files = slices.Concat(r.files, b.used)
	for _, res := range resources {
		kind := judged.find(groupOf(res.APIVersion), res.Kind)
		if kind == nil || res.Metadata.Namespace == "" { // whoever applies it decides the namespace
			continue
		}
		at := id{kind, res.Metadata.Namespace, res.Metadata.Name}
		value, _ := res.decode(kind) // nil for a template
		if _, twice := built.objects[at]; twice {
			value = nil
		}
		built.objects[at] = declared{value, res.origin}
	}
	return &built, b.patches
}

// readLoose skips what is no manifest, since nothing says that these files are.
func (b *build) readLoose(dir string, names []string) (found []resource) {
	for _, name := range names {
		f, err := b.read(path.Join(dir, name))
		if err != nil {
			continue
		}
		for _, d := range f.documents {
			if b.kinds.mentionedIn(d.text) {
				resources, _ := d.resources()
				found = append(found, resources...)
			}
		}
	}
	return found
}
