package reconcile

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy/history"
)

// whole decodes a stored value, and fails if any part of it has nowhere to go.
func whole[T any](value string) error {
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.DisallowUnknownFields()
	return decoder.Decode(new(T))
}

type reader struct {
	kind string
	read func(string) error
}

func readerOf[T any](state store.State[T]) reader { return reader{state.Kind, whole[T]} }

// A release's database never changes once it is out. The next release adds its own, with
//
//	go test ./test/scenario -run OutlivesABackup -release NAME
func TestEveryReleasesDatabaseOpensWhole(t *testing.T) {
	readers := map[string]func(string) error{"attempt": whole[history.Attempt], "roll": whole[history.Roll], "probe": whole[history.Probe]}
	for _, r := range []reader{
		readerOf(secrets), readerOf(firstServed), readerOf(lastDone), readerOf(sweeps), readerOf(validPolicies), readerOf(surveys), readerOf(drifts),
		readerOf(openPulls), readerOf(closedPulls), readerOf(groups), readerOf(mergedRolls), readerOf(blockers),
		readerOf(tapes), readerOf(alerts), readerOf(issues),
	} {
		readers[r.kind] = r.read
	}
	releases, _ := filepath.Glob("testdata/*.db.gz")
	seen := map[string]bool{}
	for _, release := range releases {
		db, err := store.Open(t.Context(), unpack(t, release))
		must(t, err)
		defer db.Close()
		rows, err := db.DB().Query(`SELECT kind, value FROM state UNION ALL SELECT 'attempt', value FROM attempts
			UNION ALL SELECT 'roll', value FROM rolls UNION ALL SELECT 'probe', value FROM probes`)
		must(t, err)
		for rows.Next() {
			var kind, value string
			must(t, rows.Scan(&kind, &value))
			if seen[kind] = true; readers[kind] == nil {
				t.Errorf("%s: nothing reads a %s", release, kind)
			} else if err := readers[kind](value); err != nil {
				t.Errorf("%s: a %s: %v", release, kind, err)
			}
		}
		must(t, rows.Err())
	}
	for kind := range readers {
		if !seen[kind] {
			t.Errorf("no release's database has a %s", kind)
		}
	}
}

func unpack(t *testing.T, name string) string {
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	data, err := io.ReadAll(unzipped)
	must(t, err)
	path := filepath.Join(t.TempDir(), "draingate.db")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
