package manifest

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
)

var (
	// The folders under these are named for clusters.
	clustersFolder = regexp.MustCompile(`^(clusters?|envs?|environments|overlays|providers|stages)$`)
	sharedFolder   = regexp.MustCompile(`^(_?base|bases|common|shared|components)$`)
	productionName = regexp.MustCompile(`(?i)(^|[^a-z])(prod|production|prd)([^a-z]|$)`)
	trialName      = regexp.MustCompile(
		`(?i)(^|[^a-z])(staging|stage|stg|dev|development|test|testing|qa|uat|local|docker|kind|sandbox)([^a-z]|$)`)
)

// clusterFolder is a folder on a root's path that may be named for a cluster, and those that may be beside it, itself included.
type clusterFolder struct {
	name  string
	among []string
	// certain is set when its parent holds nothing else. Otherwise `dev` may just as well be a namespace.
	certain bool
}

// clusterFolders returns a function that picks those out of a path.
func (t *tree) clusterFolders() func(dir string) []clusterFolder {
	names := func(dir string) (name string, certain, possible bool) {
		name = path.Base(dir)
		certain = clustersFolder.MatchString(path.Base(path.Dir(dir))) && !sharedFolder.MatchString(name)
		return name, certain, certain || trialName.MatchString(name) || productionName.MatchString(name)
	}
	dirs := map[string]bool{}
	for _, name := range t.paths {
		for dir := path.Dir(name); dir != "." && !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	children := map[string][]string{}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if name, _, possible := names(dir); possible {
			children[path.Dir(dir)] = append(children[path.Dir(dir)], name)
		}
	}
	return func(dir string) (found []clusterFolder) {
		for ; dir != "." && dir != "/"; dir = path.Dir(dir) {
			if name, certain, possible := names(dir); possible {
				found = append(found, clusterFolder{name, children[path.Dir(dir)], certain})
			}
		}
		return found
	}
}

// ownRoots leaves out the roots whose path says that they are for another cluster than the live one's pins.
func ownRoots(roots []*root, pins []policy.Candidate, s *cluster.Snapshot) []*root {
	var paths string
	for _, pin := range policy.OfCluster(pins, s) {
		paths += "/" + pin.Source.File
	}
	words := strings.FieldsFunc(paths, func(r rune) bool { return r == '/' || r == '.' })
	pinned := func(name string) bool { return slices.Contains(words, name) }
	foreign := func(f clusterFolder) bool {
		switch {
		case pinned(f.name):
			return false
		case slices.ContainsFunc(f.among, pinned):
			return true
		}
		besideProduction := f.certain && (len(f.among) > 1 || productionName.MatchString(paths)) ||
			slices.ContainsFunc(f.among, productionName.MatchString)
		return trialName.MatchString(f.name) && !trialName.MatchString(paths) && besideProduction
	}
	return slices.DeleteFunc(slices.Clone(roots), func(r *root) bool { return slices.ContainsFunc(r.folders, foreign) })
}
