package k8s

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/draingate/draingate/policy/cluster"
)

// store holds one kind for a reflector, and whether it can be trusted.
type store struct {
	kind    *cluster.Kind
	changes signal
	// doubted is raised to have the kind listed anew.
	doubted signal

	mu      sync.Mutex
	objects map[objectKey]cluster.Object
	// shared is the objects as snapshots hold them, until the next change.
	shared  []cluster.Object
	failure cluster.Failure
}

func (s *store) list() cluster.List {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != "" {
		return cluster.List{Failure: s.failure}
	}
	if s.shared == nil {
		s.shared = slices.Clip(slices.Collect(maps.Values(s.objects)))
	}
	return cluster.List{Objects: s.shared}
}

// differsFrom reports whether the store passes for current, and yet holds other objects than these.
func (s *store) differsFrom(objects []cluster.Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure == "" && (len(objects) != len(s.objects) || slices.ContainsFunc(objects, func(object cluster.Object) bool {
		held, has := s.objects[keyOf(object)]
		return !has || held.Metadata().Revision != object.Metadata().Revision && !sameState(held, object)
	}))
}

// report records how the last attempt to follow the kind went, and whether that is news.
func (s *store) report(err error) bool {
	if errors.Is(err, errNotInstalled) {
		_ = s.Replace(nil, "") // it cannot fail
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	failure := failureOf(err)
	if failure == cluster.Unreachable && s.objects != nil {
		failure = cluster.Stale
	}
	if failure == s.failure {
		return false
	}
	s.failure = failure
	s.changes.raise()
	return true
}

func (s *store) Replace(items []any, _ string) error {
	objects := make(map[objectKey]cluster.Object, len(items))
	for _, item := range items {
		object := item.(*carrier).object
		objects[keyOf(object)] = object
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A store that has failed shows no objects, and signals when it recovers.
	if s.failure == "" && !maps.EqualFunc(s.objects, objects, sameState) {
		s.changes.raise()
	}
	s.objects, s.shared = objects, nil
	return nil
}

func (s *store) Update(item any) error {
	object := item.(*carrier).object
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.objects[keyOf(object)]; !ok || !sameState(old, object) {
		s.changes.raise()
	}
	s.objects[keyOf(object)], s.shared = object, nil
	return nil
}

func (s *store) Delete(item any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, keyOf(item.(*carrier).object))
	s.shared = nil
	s.changes.raise()
	return nil
}

func (s *store) Add(item any) error { return s.Update(item) }
func (s *store) Resync() error      { return nil }

// sameState reports whether two revisions differ only in heartbeats and in fields that were dropped.
func sameState(a, b cluster.Object) bool { return reflect.DeepEqual(timeless(a), timeless(b)) }

func timeless(object cluster.Object) cluster.Object {
	value := reflect.New(reflect.TypeOf(object).Elem())
	value.Elem().Set(reflect.ValueOf(object).Elem())
	clone := value.Interface().(cluster.Object)
	clone.Metadata().Revision = ""
	if node, ok := clone.(*cluster.Node); ok {
		node.Status.Conditions = slices.Clone(node.Status.Conditions)
		for i := range node.Status.Conditions {
			node.Status.Conditions[i].Heartbeat = time.Time{}
		}
	}
	return clone
}
