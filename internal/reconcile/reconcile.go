// Package reconcile makes GitHub show what the repository, the cluster and the
// history call for. It is never told which event woke it: each pass reads
// everything again, so repeated, late and lost events all end the same way.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/k8s"
)

// Options are what a Reconciler works with.
type Options struct {
	Settings config.Server
	GitHub   *gh.App
	// Clusters has a source for each cluster in the settings, by name.
	Clusters map[string]k8s.Source
	Store    *store.Store
	Queue    *queue.Queue
	Now      func() time.Time
	Log      *slog.Logger
}

// Reconciler runs the queue's keys.
type Reconciler struct {
	Options
	aliasKey []byte
	// installed is when this database first knew each cluster.
	installed map[string]time.Time
	current   map[string]*current
	timers    timers
	// recordings belong to the goroutine that calls Tick.
	recordings map[string]recording
}

var (
	secrets     = store.State[string]{Kind: "secret"}
	firstServed = store.State[time.Time]{Kind: "installed"}
)

// New calls neither GitHub nor a cluster, so that a server starts while they are down.
func New(ctx context.Context, options Options) (*Reconciler, error) {
	r := &Reconciler{Options: options, installed: map[string]time.Time{}, current: map[string]*current{}, recordings: map[string]recording{}}
	r.timers.init(options.Clusters)
	// Drawn from the App's key and then stored, so that aliases outlast the loss of either.
	key, err := secrets.Once(ctx, r.Store, "aliases", digest("aliases"+r.Settings.App.PrivateKey), r.Now())
	if err != nil {
		return nil, err
	}
	r.aliasKey = []byte(key)
	for name := range r.Clusters {
		r.current[name] = new(current)
		// GitHub's times are whole seconds.
		if r.installed[name], err = firstServed.Once(ctx, r.Store, name, r.Now().Truncate(time.Second), r.Now()); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Reconcile makes one pass over a key. An error means that it should be tried again.
func (r *Reconciler) Reconcile(ctx context.Context, key queue.Key) error {
	if key.Kind == queue.Probe {
		return r.probe(ctx, key.Cluster)
	}
	s, listed := r.site(key.Repository)
	if !listed {
		return nil // the operator has since taken it off the list
	}
	var err error
	switch key.Kind {
	case queue.Pull:
		err = r.pull(ctx, s, key.Number)
	case queue.Group:
		err = r.group(ctx, s, key)
	case queue.Rerun:
		err = r.rerun(ctx, s, key)
	case queue.Issue:
		if until, postponed := r.giveWay(ctx, s); postponed {
			r.timers.remind(key, until)
			return nil
		}
		err = r.issue(ctx, s, key.Number)
	case queue.Sweep:
		err = r.sweep(ctx, s)
	default:
		r.Log.WarnContext(ctx, "dropping work of a kind that this release does not know", "key", key.String())
	}
	if errors.Is(err, gh.ErrNotInstalled) {
		r.Log.WarnContext(ctx, "the App is not installed on a listed repository; run draingate doctor", "repository", s.name)
		return nil // every sweep looks again
	}
	return err
}

// site is a listed repository and the cluster that it deploys to.
type site struct {
	// name is "owner/name", as the operator spells it.
	name      string
	cluster   string
	realNames bool
	github    *gh.Repo
}

func (r *Reconciler) site(repository string) (site, bool) {
	cluster, listed, found := r.Settings.Find(repository)
	if !found {
		return site{}, false
	}
	return site{listed.Name, cluster.Name, listed.RealNames, r.GitHub.Repo(listed.Name)}, true
}

// sites lists the repositories that deploy to a cluster or, for "", to any.
func (r *Reconciler) sites(cluster string) []site {
	var sites []site
	for _, c := range r.Settings.Clusters {
		for _, repository := range c.Repositories {
			if s, _ := r.site(repository.Name); cluster == "" || cluster == c.Name {
				sites = append(sites, s)
			}
		}
	}
	return sites
}

func (s site) key(kind queue.Kind, number int) queue.Key {
	return queue.Key{Kind: kind, Repository: s.name, Number: number}
}

// id names a repository's own record, and is the prefix of its pull requests' and issues'.
func (s site) id() string { return strings.ToLower(s.name) + "#" }

// item names the record of a pull request or an issue.
func (s site) item(number int) string { return fmt.Sprint(s.id(), number) }

// audience takes the repository as GitHub has just described it, since it can become public at any time.
func (r *Reconciler) audience(s site, repository gh.Repository) report.Audience {
	if repository.Private || s.realNames {
		return report.Private(r.aliasKey)
	}
	return report.Public(r.aliasKey)
}
