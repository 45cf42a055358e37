package store

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/draingate/draingate/policy/history"
)

// Cite keeps records from being pruned, in place of those that the same citer cited before.
func (s *Store) Cite(ctx context.Context, citer string, attempts []history.Attempt, rolls []history.Roll) error {
	const cite = `INSERT INTO citations (citer, kind, scope, id) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
	return s.Transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM citations WHERE citer = $1`, citer); err != nil {
			return err
		}
		for _, a := range attempts {
			if _, err := tx.ExecContext(ctx, cite, citer, "pull", strings.ToLower(a.Repository), a.Pull); err != nil {
				return err
			}
		}
		for _, roll := range rolls {
			if _, err := tx.ExecContext(ctx, cite, citer, "roll", roll.Cluster, roll.Started.UnixMilli()); err != nil {
				return err
			}
		}
		return nil
	})
}

// A pull request's attempts go together, so that their count stays true. A
// cluster's latest roll stays, as both attempt and recording, since a hold may rest on it.
var prunings = []string{
	`DELETE FROM attempts WHERE (repository, pull) IN (
		SELECT repository, pull FROM attempts GROUP BY repository, pull HAVING MAX(enqueued) < $1
		EXCEPT SELECT scope, id FROM citations WHERE kind = 'pull'
		EXCEPT SELECT repository, pull FROM attempts WHERE rolls AND deployed AND (cluster, enqueued) IN (
			SELECT cluster, MAX(enqueued) FROM attempts WHERE rolls AND deployed GROUP BY cluster))`,
	`DELETE FROM rolls WHERE started < $1
		AND (cluster, started) NOT IN (SELECT scope, id FROM citations WHERE kind = 'roll')
		AND (cluster, started) NOT IN (SELECT cluster, MAX(started) FROM rolls GROUP BY cluster)`,
	`DELETE FROM probes WHERE at < $1`,
	`DELETE FROM checks WHERE NOT open AND written < $1`,
	`DELETE FROM state WHERE expires AND written < $1`,
}

// Prune deletes the records from before a moment that nothing cites.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	for _, statement := range prunings {
		if _, err := s.db.ExecContext(ctx, statement, before.UnixMilli()); err != nil {
			return err
		}
	}
	return nil
}
