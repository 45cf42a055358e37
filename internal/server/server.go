// Package server puts the App together: the database, the work queue, the reconciler and the two listeners.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/handlers"
	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/reconcile"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/internal/web"
	"github.com/draingate/draingate/k8s"
)

// tickEvery is the resolution of the flight recorder, the debounce and the schedules.
const tickEvery = 250 * time.Millisecond

// Options are a server's surroundings.
type Options struct {
	Settings config.Server
	// Clusters has a source for each cluster in the settings, by name.
	Clusters map[string]k8s.Source
	Now      func() time.Time
	Log      *slog.Logger
}

// Server is one replica. Run does everything; a caller with a clock of its own uses Start, Tick and Stop.
type Server struct {
	*reconcile.Reconciler
	// Public takes webhooks and health probes. Admin serves the page and the metrics.
	Public, Admin http.Handler

	unlock       func() error
	stopping     atomic.Bool
	stopWatching context.CancelFunc
	watching     sync.WaitGroup
}

// New opens the database. It needs neither GitHub nor a cluster to be up.
func New(ctx context.Context, o Options) (_ *Server, err error) {
	app := o.Settings.App
	github, err := gh.New(gh.Options{AppID: app.ID, PrivateKey: []byte(app.PrivateKey), APIURL: app.APIURL, GraphQLURL: app.GraphQLURL, Now: o.Now})
	if err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, o.Settings.Database)
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, o.Settings.Database)
	if err != nil {
		return nil, errors.Join(err, unlock())
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, db.Close(), unlock())
		}
	}()
	work, err := queue.New(db, o.Now, o.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{unlock: unlock}
	s.Reconciler, err = reconcile.New(ctx, reconcile.Options{
		Settings: o.Settings, GitHub: github, Clusters: o.Clusters, Store: db, Queue: work, Now: o.Now, Log: o.Log,
	})
	if err != nil {
		return nil, err
	}
	s.Admin = s.admin()
	s.Public, err = s.public()
	return s, err
}

func (s *Server) public() (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	if !s.Settings.Webhooks {
		return mux, nil
	}
	listed := func(repository string) bool {
		_, _, listed := s.Settings.Find(repository)
		return listed
	}
	hook, err := handlers.New(s.Settings.App.WebhookSecret, listed, s.Queue, s.Log)
	if err != nil {
		return nil, err
	}
	mux.Handle("POST "+handlers.Route, hook)
	return mux, nil
}

// ready asks only whether a webhook could be stored. GitHub or a cluster being down is no reason to lose one.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.stopping.Load():
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
	case s.Queue.Writable() != nil:
		http.Error(w, "the database cannot be written to; the log says why", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}

func (s *Server) admin() http.Handler {
	page := web.Site{Readiness: s.Current, Records: s.Store, Hosts: s.Settings.AdminHosts, GitHubURL: s.Settings.App.WebURL, Now: s.Now, Log: s.Log}
	for _, cluster := range s.Settings.Clusters {
		page.Clusters = append(page.Clusters, cluster.Name)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metrics())
	mux.Handle("/", page.Handler())
	return mux
}

// Start watches the clusters and runs the queue, beginning with a sweep for what was missed.
func (s *Server) Start(ctx context.Context) error {
	ctx, s.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	for _, source := range s.Clusters {
		s.watching.Go(func() { source.Run(ctx) })
	}
	if err := s.Queue.Start(ctx, s.Reconcile, s.sweeps()...); err != nil {
		return errors.Join(err, s.close())
	}
	return nil
}

func (s *Server) sweeps() (keys []queue.Key) {
	for _, cluster := range s.Settings.Clusters {
		for _, repository := range cluster.Repositories {
			keys = append(keys, queue.Key{Kind: queue.Sweep, Repository: repository.Name})
		}
	}
	return keys
}

// Stop finishes the running work, or interrupts it when ctx ends, and closes the database.
func (s *Server) Stop(ctx context.Context) error { return errors.Join(s.stopWork(ctx), s.close()) }

func (s *Server) stopWork(ctx context.Context) error {
	resting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	return errors.Join(s.Rest(resting), s.Queue.Stop(ctx))
}

func (s *Server) close() error {
	s.stopWatching()
	s.watching.Wait()
	return errors.Join(s.Store.Close(), s.unlock())
}

// Run serves until ctx ends, and then shuts down within the configured limit.
func (s *Server) Run(ctx context.Context) error {
	failed := make(chan error, 2)
	var servers []*http.Server
	var addresses []any
	for _, each := range []struct {
		name, address string
		handler       http.Handler
	}{{"listen", s.Settings.Listen, s.Public}, {"adminListen", s.Settings.AdminListen, s.Admin}} {
		listener, err := net.Listen("tcp", each.address)
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", each.name, err), s.Store.Close(), s.unlock())
		}
		server := &http.Server{
			Handler: each.handler, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
			ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		}
		defer server.Close()
		go func() { failed <- server.Serve(listener) }()
		servers, addresses = append(servers, server), append(addresses, each.name, listener.Addr().String())
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	s.Log.InfoContext(ctx, "serving", append(addresses, "webhooks", s.Settings.Webhooks, "app", s.Settings.App)...)
	return errors.Join(s.keepTime(ctx, failed), s.shutDown(servers))
}

func (s *Server) keepTime(ctx context.Context, failed <-chan error) error {
	var warned time.Time
	for ticks := time.Tick(tickEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-ticks:
		}
		if err := s.Tick(ctx); err != nil && ctx.Err() == nil && time.Since(warned) > 10*time.Second {
			warned = time.Now()
			s.Log.WarnContext(ctx, "keeping time", "error", err)
		}
	}
}

// shutDown stores webhooks until the last moment, since GitHub will not send them again.
func (s *Server) shutDown(servers []*http.Server) error {
	limit := s.Settings.GracefulShutdownTimeout
	s.stopping.Store(true)
	s.Log.Info("shutting down", "limit", limit)
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	// Interrupting what is left also takes a moment.
	working, cancel := context.WithTimeout(ctx, limit-min(limit/5, 2*time.Second))
	defer cancel()
	if err := s.stopWork(working); err != nil {
		s.Log.Warn("some work did not stop, and will be done again", "error", err)
	}
	for _, server := range servers {
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	}
	return s.close()
}
