package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
)

// Backup writes a consistent copy of a SQLite database to a new file, while it is in use.
func (s *Store) Backup(ctx context.Context, path string) error {
	if s.Shared() {
		return errors.New("back up PostgreSQL with pg_dump")
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, `VACUUM INTO $1`, path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// BackupTo streams a backup. It stages it beside the database, which may be the only writable place in a container.
func (s *Store) BackupTo(ctx context.Context, w io.Writer) error {
	staged := s.path + ".backup-" + rand.Text()
	if err := s.Backup(ctx, staged); err != nil {
		return err
	}
	defer os.Remove(staged)
	file, err := os.Open(staged)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
