// Package testdb gives tests an empty database, so that one suite serves SQLite and PostgreSQL.
package testdb

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the database/sql driver
)

// Variable holds the URL of a PostgreSQL server for Address to use.
const Variable = "DRAINGATE_TEST_POSTGRES"

// Address is an empty database: on the server that Variable names, or else a SQLite file.
func Address(t testing.TB) string {
	t.Helper()
	if server := os.Getenv(Variable); server != "" {
		return create(t, server)
	}
	return filepath.Join(t.TempDir(), "draingate.db")
}

func create(t testing.TB, server string) string {
	t.Helper()
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	db, err := sql.Open("pgx", server)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	address.Path = "test_" + strings.ToLower(rand.Text())
	if _, err := db.Exec("CREATE DATABASE " + address.Path); err != nil {
		t.Fatal(err)
	}
	return address.String()
}
