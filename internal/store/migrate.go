package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	versionTable = "draingate_version"
	// migrationLock is an arbitrary number that replicas agree on.
	migrationLock = 0x647261696e
)

func (s *Store) migrator() (*goose.Provider, error) {
	dialect := goose.DialectSQLite3
	if s.Shared() {
		dialect = goose.DialectPostgres
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, s.db, files, goose.WithTableName(versionTable),
		goose.WithGoMigrations(goose.NewGoMigration(3, &goose.GoFunc{RunTx: gatherStates}, nil)))
}

func (s *Store) migrate(ctx context.Context) error {
	if s.Shared() {
		// Replicas start together. The lock ends with the transaction, or with the process.
		lock, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer lock.Rollback() //nolint:errcheck // it wrote nothing
		if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
			return err
		}
	}
	ours, err := s.migrator()
	if err != nil {
		return err
	}
	if _, err := ours.Up(ctx); err != nil {
		return err
	}
	if err := s.checkVersion(ctx); err != nil {
		return err
	}
	rivers, err := rivermigrate.New(s.jobs, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = rivers.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

// checkVersion refuses a schema that this release would misread.
func (s *Store) checkVersion(ctx context.Context) error {
	ours, err := s.migrator()
	if err != nil {
		return err
	}
	var found int64
	if err := s.db.QueryRowContext(ctx, `SELECT MAX(version_id) FROM `+versionTable).Scan(&found); err != nil {
		return fmt.Errorf("reading draingate's schema version: %w", err)
	}
	sources := ours.ListSources()
	switch known := sources[len(sources)-1].Version; {
	case found > known:
		return fmt.Errorf("a newer draingate wrote it (schema %d; this one knows %d): upgrade, or restore a backup", found, known)
	case found < known:
		return fmt.Errorf("an older draingate wrote it (schema %d; this one needs %d): start `draingate serve` to upgrade it", found, known)
	}
	return nil
}
