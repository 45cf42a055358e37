package queue

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// River only takes a job for lost once it has outrun its time limit. Leases tell
// much sooner: each replica renews its own, and the holder of the lead lease
// gives the keys of a replica whose lease has run out to new jobs.
const (
	heartbeat = time.Second
	// A replica that cannot renew its leases stops working before the others stop waiting for it.
	trustedFor = 6 * time.Second
	leasedFor  = 8 * time.Second
	leadLease  = "lead"
)

var errLeaseLost = errors.New("this replica could not renew its lease in the database")

// member is this replica's standing among those that share the database.
type member struct {
	queue     *Queue
	id        string
	abandoned func(context.Context) error
	stop      context.CancelFunc
	beating   sync.WaitGroup

	mu      sync.Mutex
	renewed time.Time
	leads   bool
}

func (m *member) join(ctx context.Context, abandoned func(context.Context) error) error {
	m.abandoned = abandoned
	if !m.queue.store.Shared() {
		// A SQLite file has one server, so whoever holds a lease is dead.
		if _, err := m.queue.store.DB().ExecContext(ctx, `DELETE FROM leases`); err != nil {
			return err
		}
	}
	if err := m.beat(ctx); err != nil {
		return err
	}
	ctx, m.stop = context.WithCancel(ctx)
	m.beating.Go(func() {
		for ticks := time.Tick(heartbeat); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if err := m.beat(ctx); err != nil && ctx.Err() == nil {
				m.queue.log.WarnContext(ctx, "renewing leases", "error", err)
			}
		}
	})
	return nil
}

// leave ends the leases at once, so that another replica need not wait for them.
func (m *member) leave() {
	m.stop()
	m.beating.Wait()
	m.note(time.Time{}, false)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := m.queue.store.DB().ExecContext(ctx, `UPDATE leases SET expires = 0 WHERE holder = $1`, m.id); err != nil {
		m.queue.log.WarnContext(ctx, "giving up leases", "error", err)
	}
}

func (m *member) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, trustedFor/2)
	defer cancel()
	now := time.Now()
	if _, err := m.lease(ctx, m.id, now); err != nil {
		return err
	}
	leads, err := m.lease(ctx, leadLease, now)
	if err != nil {
		return err
	}
	m.note(now, leads)
	if !leads {
		return nil
	}
	return m.rescue(ctx, now)
}

// lease takes or renews a lease, and reports whether this replica holds it.
func (m *member) lease(ctx context.Context, name string, now time.Time) (bool, error) {
	return changed(m.queue.store.DB().ExecContext(ctx, `INSERT INTO leases (name, holder, expires) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
		WHERE leases.holder = excluded.holder OR leases.expires < $4`, name, m.id, now.Add(leasedFor).UnixMilli(), now.UnixMilli()))
}

func (m *member) rescue(ctx context.Context, now time.Time) error {
	running, err := m.queue.river.JobList(ctx, river.NewJobListParams().States(rivertype.JobStateRunning).First(10_000))
	if err != nil {
		return err
	}
	for _, row := range running.Jobs {
		if len(row.AttemptedBy) == 0 || row.AttemptedBy[len(row.AttemptedBy)-1] == m.id {
			continue
		}
		var lost job
		if err := json.Unmarshal(row.EncodedArgs, &lost); err != nil {
			return err
		}
		err := m.queue.store.Transact(ctx, func(tx *sql.Tx) error {
			orphaned, err := changed(tx.ExecContext(ctx, `UPDATE work SET job = 0 WHERE name = $1 AND job = $2
				AND NOT EXISTS (SELECT 1 FROM leases WHERE name = $3 AND expires >= $4)`,
				lost.Key.String(), row.ID, row.AttemptedBy[len(row.AttemptedBy)-1], now.UnixMilli()))
			if err != nil || !orphaned {
				return err
			}
			return m.queue.assign(ctx, tx, lost.Key)
		})
		if err != nil {
			return err
		}
	}
	gone, err := changed(m.queue.store.DB().ExecContext(ctx, `DELETE FROM leases WHERE expires < $1`, now.UnixMilli()))
	if err != nil || !gone {
		return err
	}
	return m.abandoned(ctx)
}

func (m *member) note(renewed time.Time, leads bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.renewed, m.leads = renewed, leads
}

// alive reports whether no other replica can have taken this one for dead.
func (m *member) alive() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.queue.store.Shared() || time.Since(m.renewed) < trustedFor
}

func (m *member) leading() bool {
	m.mu.Lock()
	leads := m.leads
	m.mu.Unlock()
	return leads && m.alive()
}

// whileAlive returns a context that ends before another replica may take over its work.
func (m *member) whileAlive(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(heartbeat / 2); m.alive(); {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
		cancel(errLeaseLost)
	}()
	return ctx, func() { cancel(nil) }
}
