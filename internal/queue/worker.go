package queue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/riverqueue/river"
)

const (
	firstRetry   = 250 * time.Millisecond
	slowestRetry = time.Minute
)

type worker struct {
	river.WorkerDefaults[job]
	queue *Queue
	work  func(context.Context, Key) error
}

// Work runs one pass. It snoozes instead of failing, because River gives up on a job that keeps failing.
func (w *worker) Work(ctx context.Context, j *river.Job[job]) error {
	key, db := j.Args.Key, w.queue.store.DB()
	var asked, failures int64
	err := w.queue.store.Reads().QueryRowContext(ctx, `SELECT asked, failures FROM work WHERE name = $1 AND job = $2`, key.String(), j.ID).Scan(&asked, &failures)
	if errors.Is(err, sql.ErrNoRows) {
		return nil // another job has taken the key over
	}
	began := time.Now()
	if err == nil {
		err = w.pass(ctx, key)
	}
	if err == nil {
		err = w.finish(ctx, j, asked)
	}
	if err == nil {
		w.queue.log.DebugContext(ctx, "reconciled", "key", key.String(), "took", time.Since(began))
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return river.JobSnooze(0) // shutting down
	}

	delay, failures := backOff(failures, err)
	w.queue.log.WarnContext(ctx, "work failed, and will be retried", "key", key.String(), "failures", failures, "in", delay, "error", err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if _, err := db.ExecContext(ctx, `UPDATE work SET failures = $3 WHERE name = $1 AND job = $2`, key.String(), j.ID, failures); err != nil {
		w.queue.log.WarnContext(ctx, "counting a failure", "key", key.String(), "error", err)
	}
	return river.JobSnooze(delay)
}

func (w *worker) pass(ctx context.Context, key Key) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	ctx, stop := w.queue.member.whileAlive(ctx)
	defer stop()
	return w.work(ctx, key)
}

// finish drops the key, unless it was asked for again after the pass began.
func (w *worker) finish(ctx context.Context, j *river.Job[job], asked int64) error {
	name := j.Args.Key.String()
	return w.queue.store.Transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM work WHERE name = $1 AND job = $2 AND asked = $3`, name, j.ID, asked); err != nil {
			return err
		}
		again, err := changed(tx.ExecContext(ctx, `UPDATE work SET failures = 0, since = $3 WHERE name = $1 AND job = $2`, name, j.ID, time.Now().UnixMilli()))
		if err != nil || !again {
			return err
		}
		return w.queue.assign(ctx, tx, j.Args.Key)
	})
}

// backOff doubles the wait with each failure, and counts this one. An error that
// knows when to come back, as a rate limit does, does not lengthen the later waits.
func backOff(failures int64, err error) (delay time.Duration, counted int64) {
	var limited interface{ RetryAfter() time.Duration }
	if errors.As(err, &limited) {
		return max(limited.RetryAfter(), firstRetry), max(failures, 1)
	}
	return min(firstRetry<<min(failures, 16), slowestRetry), failures + 1
}

func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
