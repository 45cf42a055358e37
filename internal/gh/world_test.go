package gh_test

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/test/fakegithub"
)

type files = fakegithub.Files

var start = time.Date(2026, 9, 10, 5, 30, 0, 0, time.UTC)

// world is a client that already has its token, and the repository that it calls.
type world struct {
	*fakegithub.Hub
	repo   *fakegithub.Repo
	app    *gh.App
	client *gh.Repo
}

func newWorld(t *testing.T, content files, change ...func(*gh.Options)) world {
	t.Helper()
	hub := fakegithub.New()
	t.Cleanup(hub.Close)
	hub.SetTime(start)
	options := hub.Options()
	for _, apply := range change {
		apply(&options)
	}
	w := world{Hub: hub, repo: hub.NewRepo("acme/platform", content), app: must(gh.New(options))}
	w.client = w.app.Repo(w.repo.Name)
	must(w.client.Repository(t.Context()))
	hub.ForgetCalls()
	return w
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func is(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}
