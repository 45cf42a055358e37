package k8s

import (
	"io"
	"testing"
	"time"

	"github.com/draingate/draingate/policy/cluster"
)

func TestOnlyChangesThatMatterAreSignalled(t *testing.T) {
	node := func(revision, ready string) *carrier {
		n := &cluster.Node{}
		n.Meta = cluster.Meta{Name: "worker-1", Revision: revision}
		n.Status.Conditions = cluster.Conditions{{Type: "Ready", Status: ready, Heartbeat: time.Unix(int64(revision[0]), 0)}}
		return carry(n)
	}
	s := &store{kind: cluster.Nodes.Kind, changes: make(signal, 1), failure: cluster.NotSynced}
	for _, step := range []struct {
		name    string
		do      func()
		signals bool
		shows   string // the failure, or else the node's revision
	}{
		{"listed, not yet watched", func() { _ = s.Replace([]any{node("1", "True")}, "") }, false, "not synced"},
		{"watched", func() { s.report(nil) }, true, "1"},
		{"watch renewed", func() { s.report(nil) }, false, "1"},
		{"heartbeat", func() { _ = s.Update(node("2", "True")) }, false, "2"},
		{"not ready", func() { _ = s.Update(node("3", "False")) }, true, "3"},
		{"lost", func() { s.report(io.ErrUnexpectedEOF) }, true, "stale"},
		{"still lost", func() { s.report(io.ErrUnexpectedEOF) }, false, "stale"},
		{"back", func() { s.report(nil) }, true, "3"},
		{"deleted", func() { _ = s.Delete(node("4", "False")) }, true, ""},
		{"added", func() { _ = s.Add(node("5", "True")) }, true, "5"},
		{"uninstalled", func() { s.report(errNotInstalled) }, true, ""},
		{"still not installed", func() { s.report(errNotInstalled) }, false, ""},
	} {
		step.do()
		signalled := len(s.changes) > 0
		if signalled {
			<-s.changes
		}
		list := s.list()
		shows := string(list.Failure)
		for _, object := range list.Objects {
			shows += object.Metadata().Revision
		}
		if signalled != step.signals || shows != step.shows {
			t.Errorf("%s: signalled %t and shows %q, want %t and %q", step.name, signalled, shows, step.signals, step.shows)
		}
	}
}
