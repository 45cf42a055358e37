package server

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// lock refuses a second server on a SQLite file, which would take the first for dead and redo its work.
// The lock is SQLite's own, on an empty file beside the database: it works on every system, and ends with the process.
func lock(ctx context.Context, database string) (unlock func() error, err error) {
	if strings.Contains(database, "://") {
		return func() error { return nil }, nil
	}
	if err := os.MkdirAll(filepath.Dir(database), 0o700); err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	if target, err := filepath.EvalSymlinks(database); err == nil {
		database = target
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(database+"-lock")+"?_txlock=exclusive&_pragma=journal_mode(OFF)")
	if err != nil {
		return nil, err
	}
	held, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if refused, is := errors.AsType[*sqlite.Error](err); is && refused.Code() == sqlite3.SQLITE_BUSY {
		err = errors.New("another draingate server is using it: stop that one, or give both a postgres:// URL")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", database, err), db.Close())
	}
	return func() error { return errors.Join(held.Rollback(), db.Close()) }, nil
}
