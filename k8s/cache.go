package k8s

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/draingate/draingate/policy/cluster"
)

// Cache is a Source that watches a cluster. When the API server dies, hangs or
// loses etcd, every kind is Stale within Pulse plus the client's Patience.
type Cache struct {
	// Pulse is how often the cache asks whether the API server is there. Kinds
	// that are forbidden or not installed are tried again every third pulse.
	Pulse time.Duration

	client  *Client
	kinds   []*cluster.Kind
	stores  []*store
	changes signal
	log     *slog.Logger
}

// NewCache returns a cache in which every kind is NotSynced until Run has read it.
func NewCache(client *Client, kinds []*cluster.Kind, log *slog.Logger) *Cache {
	c := &Cache{Pulse: 3 * time.Second, client: client, kinds: kinds, changes: make(signal, 1), log: log}
	for _, kind := range kinds {
		c.stores = append(c.stores, &store{kind: kind, changes: c.changes, failure: cluster.NotSynced})
	}
	return c
}

func (c *Cache) Snapshot() *cluster.Snapshot {
	s := &cluster.Snapshot{At: time.Now(), Lists: make(map[*cluster.Kind]cluster.List, len(c.stores))}
	for _, store := range c.stores {
		s.Lists[store.kind] = store.list()
	}
	return s
}

func (c *Cache) Fresh(ctx context.Context) *cluster.Snapshot { return c.client.Read(ctx, c.kinds, nil) }

func (c *Cache) Changes() <-chan struct{} { return c.changes }

// Run watches while the API server answers, and starts over from fresh lists after each outage.
func (c *Cache) Run(ctx context.Context) {
	for down := false; ctx.Err() == nil; sleep(ctx, c.Pulse) {
		err := c.ping(ctx)
		if err == nil {
			down = false
			c.log.Info("watching the cluster")
			err = c.watchWhileUp(ctx)
		}
		for _, store := range c.stores {
			store.report(err)
		}
		if !down && ctx.Err() == nil {
			down = true
			c.log.Warn("cannot read the cluster", "error", err)
		}
	}
}

func (c *Cache) watchWhileUp(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	for _, store := range c.stores {
		watchers.Go(func() { c.follow(ctx, store) })
	}
	for {
		sleep(ctx, c.Pulse)
		if err := c.ping(ctx); err != nil {
			return err
		}
	}
}

// ping makes a read that must reach etcd. A silent watch cannot tell a quiet cluster from a lost one.
func (c *Cache) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.client.Patience)
	defer cancel()
	_, err := c.client.readPage(ctx, cluster.Namespaces.Kind, url.Values{"limit": {"1"}}, func([]byte) error { return nil })
	if apierrors.IsForbidden(err) { // each kind reports its own rights
		return nil
	}
	return err
}

// follow keeps one kind's store up to date.
func (c *Cache) follow(ctx context.Context, store *store) {
	for {
		start := time.Now()
		err := c.client.reflect(ctx, store)
		if ctx.Err() != nil {
			return
		}
		if store.report(err) && failureOf(err) != "" && !errors.Is(err, errWatchEnded) {
			c.log.Warn("cannot read a kind", "kind", store.kind.String(), "error", err)
		}
		retry := 3 * c.Pulse
		if failureOf(err) == cluster.Unreachable {
			retry = c.Pulse
		}
		sleep(ctx, retry-time.Since(start))
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
