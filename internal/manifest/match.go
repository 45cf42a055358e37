package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/fix"
)

// Match returns what the change does to live objects. It leaves out each object whose match is in doubt.
func (d *Diff) Match(s *cluster.Snapshot) (matched []fix.Manifest) {
	if d == nil || s == nil || !s.Read(cluster.Nodes.Kind) {
		return nil
	}
	// A root is known by what it declared before the change, which is what the cluster can show.
	old, now := ownRoots(d.before, d.pins, s), ownRoots(d.after, d.pins, s)
	known := slices.Clone(old)
	for _, r := range now {
		if withKey(old, r.key).key == "" {
			added := *r
			added.objects = maps.Clone(r.objects)
			maps.DeleteFunc(added.objects, func(at id, _ declared) bool { return moved(at, old, now) }) // its old root is no rival
			known = append(known, &added)
		}
	}
	m := newMatcher(s, known)
	for _, at := range slices.SortedFunc(maps.Keys(d.changed), func(a, b id) int {
		x, y := d.changed[a], d.changed[b]
		return cmp.Or(cmp.Compare(x.File, y.File), x.Line-y.Line,
			cmp.Compare(a.namespace+a.name+a.kind.Name, b.namespace+b.name+b.kind.Name))
	}) {
		before, sureBefore := m.declaration(old, at)
		after, sureAfter := m.declaration(now, at)
		if !sureBefore || !sureAfter {
			continue
		}
		if change, ok := changeOf(s, at, before, after); ok {
			matched = append(matched, fix.Manifest{Change: change, Source: d.changed[at]})
		}
	}
	return matched
}

// moved reports whether an object has left a root that declared it.
func moved(at id, old, now []*root) bool {
	return slices.ContainsFunc(old, func(r *root) bool {
		_, had := r.objects[at]
		_, has := withKey(now, r.key).objects[at]
		return had && !has
	})
}

// changeOf carries over only what differs between two manifests, as `kubectl apply` does. Either may be nil.
func changeOf(s *cluster.Snapshot, at id, before, after *root) (change cluster.Change, ok bool) {
	live, err := at.in(s), error(nil)
	switch {
	case before == nil && after != nil:
		change, err = s.Applied(at.kind, after.objects[at].value)
	case before == nil || live == nil: // what should be there and is not, is some other cluster's
		return change, false
	case after == nil:
		return cluster.Change{Kind: at.kind, Object: live, Deleted: true}, !before.keeps
	default:
		var patch []byte
		patch, err = jsonpatch.CreateMergePatch(cluster.JSON(before.objects[at].value), cluster.JSON(after.objects[at].value))
		if err == nil {
			change, err = s.Patched(at.kind, at.namespace, at.name, patch)
		}
		if string(patch) == "{}" {
			return change, false
		}
	}
	return change, err == nil
}

// matcher tells which roots are the live cluster's. Two that declare the same object are rivals: they are for different clusters.
type matcher struct {
	snapshot *cluster.Snapshot
	roots    []*root
	holders  map[id][]*root
	foreign  map[string]bool
}

func newMatcher(s *cluster.Snapshot, roots []*root) *matcher {
	m := &matcher{snapshot: s, roots: roots, holders: map[id][]*root{}, foreign: map[string]bool{}}
	for _, r := range roots {
		for at := range r.objects {
			m.holders[at] = append(m.holders[at], r)
		}
	}
	return m
}

func (m *matcher) rivals(key string) (rivals []*root) {
	for at := range withKey(m.roots, key).objects {
		for _, other := range m.holders[at] {
			if other.key != key && !slices.Contains(rivals, other) {
				rivals = append(rivals, other)
			}
		}
	}
	return rivals
}

// ruledOut reports whether the cluster shows a rival's version of some object, and none of this root's own.
func (m *matcher) ruledOut(key string) bool {
	if _, decided := m.foreign[key]; !decided {
		r := withKey(m.roots, key)
		m.foreign[key] = slices.ContainsFunc(m.rivals(key), func(rival *root) bool { return m.favours(rival, r) && !m.favours(r, rival) })
	}
	return m.foreign[key]
}

func (m *matcher) favours(a, b *root) bool {
	for at, object := range a.objects {
		if other, shared := b.objects[at]; shared && !object.equal(other) && m.runs(at, object) && !m.runs(at, other) {
			return true
		}
	}
	return false
}

// runs reports whether applying a manifest would leave the live object as it is.
func (m *matcher) runs(at id, object declared) bool {
	if object.value == nil {
		return false
	}
	var spec struct {
		Spec json.RawMessage `json:"spec"`
	}
	_ = json.Unmarshal(cluster.JSON(object.value), &spec) // it was just made
	change, err := m.snapshot.Patched(at.kind, at.namespace, at.name, cluster.JSON(spec))
	return err == nil && bytes.Equal(essence(change.Object), essence(m.snapshot.Editable(at.kind, at.namespace, at.name)))
}

// declaration returns a root that declares an object for the live cluster, or nil if none does.
// It is not sure unless every root that may be this cluster's would say the same.
func (m *matcher) declaration(roots []*root, at id) (found *root, sure bool) {
	for _, r := range roots {
		object, declares := r.objects[at]
		if r.broken && len(withKey(m.holders[at], r.key).objects) > 0 {
			return nil, false
		}
		if !declares || m.ruledOut(r.key) {
			continue
		}
		disagrees := func(rival *root) bool {
			same := withKey(roots, rival.key)
			return same.key != "" && !m.ruledOut(rival.key) && !object.equal(same.objects[at])
		}
		if object.value == nil || found != nil && !object.equal(found.objects[at]) || slices.ContainsFunc(m.rivals(r.key), disagrees) {
			return nil, false
		}
		found = r
	}
	return found, true
}
