// Package repo reads what a repository says about rolling its cluster: the
// pins, the roller's settings and the deploy job, and whether a change rolls nodes.
package repo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/draingate/draingate/internal/yamlfile"
)

// MaxFileBytes is the size past which a file is not parsed.
const MaxFileBytes = yamlfile.MaxBytes

// ErrTooManyFiles is wrapped by the error for a revision or change past MaxFiles or MaxTotalBytes. Trying again will not help.
var ErrTooManyFiles = errors.New("too many files may hold a pin")

// File is a path, from the repository's root, at one revision.
type File struct{ Rev, Path string }

// Source is a repository's files. Calls may be costly, so they are few and large.
type Source interface {
	// List returns the path of every file at a revision.
	List(ctx context.Context, rev string) ([]string, error)
	// Read returns the files that exist. One that is too large may be cut
	// anywhere past MaxFileBytes.
	Read(ctx context.Context, files []File) (map[File][]byte, error)
}

// Memory is a Source that holds each file's text, by revision and path.
type Memory map[string]map[string]string

// List implements Source.
func (m Memory) List(_ context.Context, rev string) ([]string, error) {
	return slices.Sorted(maps.Keys(m[rev])), nil
}

// Read implements Source.
func (m Memory) Read(_ context.Context, files []File) (map[File][]byte, error) {
	read := map[File][]byte{}
	for _, f := range files {
		if text, ok := m[f.Rev][f.Path]; ok {
			read[f] = []byte(text)
		}
	}
	return read, nil
}

// shelf holds the files read so far, so that none is asked for twice. A missing file is held as nil.
type shelf struct {
	source Source
	files  map[File]*file
	// room is how many more bytes it may hold.
	room int
}

func (s *shelf) list(ctx context.Context, rev string) ([]string, error) {
	paths, err := s.source.List(ctx, rev)
	if err != nil {
		return nil, fmt.Errorf("listing the repository's files: %w", err)
	}
	return slices.Sorted(slices.Values(paths)), nil
}

// fetch reads the paths at each revision, in as few calls as keep each one's answer bounded.
func (s *shelf) fetch(ctx context.Context, paths []string, revs ...string) error {
	if len(paths) > MaxFiles {
		return fmt.Errorf("%w: %d, past the limit of %d", ErrTooManyFiles, len(paths), MaxFiles)
	}
	var wanted []File
	for _, rev := range revs {
		for _, path := range paths {
			if _, held := s.files[File{rev, path}]; !held {
				s.files[File{rev, path}] = nil
				wanted = append(wanted, File{rev, path})
			}
		}
	}
	const batch = 100
	for files := range slices.Chunk(wanted, batch) {
		read, err := s.source.Read(ctx, files)
		if err != nil {
			return fmt.Errorf("reading the repository's files: %w", err)
		}
		for at, data := range read {
			if s.room -= len(data); s.room < 0 {
				return fmt.Errorf("%w: they add up to more than the limit of %d MiB", ErrTooManyFiles, MaxTotalBytes>>20)
			}
			s.files[at] = newFile(at.Path, data)
		}
	}
	return nil
}

// at returns those of the fetched paths that exist at a revision.
func (s *shelf) at(rev string, paths ...string) []*file {
	var files []*file
	for _, path := range paths {
		if f := s.files[File{rev, path}]; f != nil {
			files = append(files, f)
		}
	}
	return files
}
