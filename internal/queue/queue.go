// Package queue is the durable work queue, on River. It holds keys, not events:
// a key runs once at a time across all replicas, a key that is added while it
// runs is run once more, and a key that fails is retried until it succeeds.
package queue

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/draingate/draingate/internal/store"
)

// Merge groups have workers of their own, so that no backlog keeps the merge
// queue waiting. So has slow background work, which must not hold up a check.
const (
	groupLane      = "groups"
	pullLane       = "pulls"
	backgroundLane = "background"
)

// passLimit leaves room for reading a very large log.
const passLimit = 10 * time.Minute

// Queue accepts keys as soon as it is made, and runs them once it is started.
type Queue struct {
	store  *store.Store
	river  *river.Client[*sql.Tx]
	log    *slog.Logger
	worker *worker
	member *member
}

type job struct{ Key Key }

func (job) Kind() string { return "reconcile" }

// New makes a queue on a store.
func New(s *store.Store, log *slog.Logger) (*Queue, error) {
	q := &Queue{store: s, log: log}
	q.worker = &worker{queue: q}
	q.member = &member{queue: q, id: rand.Text()}
	workers := river.NewWorkers()
	river.AddWorker(workers, q.worker)
	var err error
	q.river, err = river.NewClient(s.Jobs(), &river.Config{
		ID:      q.member.id,
		Workers: workers,
		Queues: map[string]river.QueueConfig{
			groupLane: {MaxWorkers: 4}, pullLane: {MaxWorkers: 8}, backgroundLane: {MaxWorkers: 2},
		},
		FetchCooldown:               2 * time.Millisecond,
		FetchPollInterval:           500 * time.Millisecond,
		JobTimeout:                  passLimit,
		RescueStuckJobsAfter:        passLimit + time.Minute,
		CompletedJobRetentionPeriod: time.Minute,
		MaxAttempts:                 10_000, // failures snooze, so only a rescue uses one up
		Logger:                      slog.New(warningsOnly{log.Handler()}),
	})
	return q, err
}

// Add returns once the keys are safely stored.
func (q *Queue) Add(ctx context.Context, keys ...Key) error {
	if len(keys) == 0 {
		return nil
	}
	// One order for everybody, or two transactions could wait for each other's rows.
	keys = slices.SortedFunc(slices.Values(keys), func(a, b Key) int { return strings.Compare(a.String(), b.String()) })
	err := q.store.Transact(ctx, func(tx *sql.Tx) error {
		for _, key := range slices.Compact(keys) {
			if err := q.add(ctx, tx, key); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing work: %w", err)
	}
	return nil
}

func (q *Queue) add(ctx context.Context, tx *sql.Tx, key Key) error {
	var jobID, failures int64
	err := tx.QueryRowContext(ctx, `INSERT INTO work (name, job, asked, failures, since) VALUES ($1, 0, 1, 0, $2)
		ON CONFLICT (name) DO UPDATE SET asked = work.asked + 1 RETURNING job, failures`,
		key.String(), time.Now().UnixMilli()).Scan(&jobID, &failures)
	switch {
	case err != nil:
		return err
	case jobID == 0:
		return q.assign(ctx, tx, key)
	case failures > 0:
		// News may be the end of the fault, so it cuts the back-off short.
		_, err := q.river.JobRetryTx(ctx, tx, jobID)
		return err
	}
	return nil
}

// assign gives a key a new job. Any earlier job of the key then does nothing.
func (q *Queue) assign(ctx context.Context, tx *sql.Tx, key Key) error {
	lane := backgroundLane
	switch key.Kind {
	case Group:
		lane = groupLane
	case Pull, Rerun:
		lane = pullLane
	}
	inserted, err := q.river.InsertTx(ctx, tx, job{key}, &river.InsertOpts{Queue: lane})
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE work SET job = $1 WHERE name = $2`, inserted.Job.ID, key.String())
	return err
}

// Start runs keys until Stop. Abandoned is called when another replica has gone, with whatever it held in memory.
func (q *Queue) Start(ctx context.Context, work func(context.Context, Key) error, abandoned func(context.Context) error) error {
	q.worker.work = work
	ctx = context.WithoutCancel(ctx)
	if err := q.member.join(ctx, abandoned); err != nil {
		return fmt.Errorf("joining the work queue: %w", err)
	}
	if err := q.river.Start(ctx); err != nil {
		q.member.leave()
		return fmt.Errorf("starting the work queue: %w", err)
	}
	return nil
}

// Stop takes no more work and waits for what is running. When ctx ends first,
// it interrupts that work, which stays queued.
func (q *Queue) Stop(ctx context.Context) error {
	defer q.member.leave()
	if q.river.Stop(ctx) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	return q.river.StopAndCancel(ctx)
}

// Leading reports whether this is the one replica that keeps time and watches the clusters for all.
func (q *Queue) Leading() bool { return q.member.leading() }

// Backlog is the work that is not done yet.
type Backlog struct {
	// Keys are waiting or running, and Failing of them failed their last pass.
	Keys, Failing int
	// Groups counts the merge groups among them that have not failed.
	Groups int
	// Age is that of the oldest.
	Age time.Duration
}

// Backlog counts the work of all replicas.
func (q *Queue) Backlog(ctx context.Context) (Backlog, error) {
	var b Backlog
	var oldest sql.NullInt64
	err := q.store.Reads().QueryRowContext(ctx, `SELECT COUNT(*), COUNT(*) FILTER (WHERE failures > 0),
		COUNT(*) FILTER (WHERE failures = 0 AND name LIKE 'group %'), MIN(since) FROM work`).Scan(&b.Keys, &b.Failing, &b.Groups, &oldest)
	if oldest.Valid {
		b.Age = time.Since(time.UnixMilli(oldest.Int64))
	}
	return b, err
}

// warningsOnly keeps River's routine chatter out of the log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
