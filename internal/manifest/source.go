package manifest

import (
	"context"
	"fmt"
	"slices"

	"github.com/draingate/draingate/internal/repo"
)

// cachedSource reads each file of a repository once, in batches and within limits. It also stands for the repository as edited.
type cachedSource struct {
	source repo.Source
	lists  map[string][]string
	// files holds nil for one that does not exist.
	files map[repo.File][]byte
	size  int
	// failure is the first error. A build takes a file that it cannot read for a broken one, so callers look here at the end.
	failure error
}

func newCachedSource(source repo.Source) *cachedSource {
	return &cachedSource{source: source, lists: map[string][]string{}, files: map[repo.File][]byte{}}
}

// List implements repo.Source.
func (c *cachedSource) List(ctx context.Context, rev string) (paths []string, err error) {
	if c.lists[rev] == nil {
		c.lists[rev], err = c.source.List(ctx, rev)
	}
	return slices.Clone(c.lists[rev]), err
}

// Read implements repo.Source.
func (c *cachedSource) Read(ctx context.Context, files []repo.File) (map[repo.File][]byte, error) {
	if c.failure == nil {
		c.failure = c.fetch(ctx, slices.DeleteFunc(slices.Clone(files), func(f repo.File) bool { _, held := c.files[f]; return held }))
	}
	read := map[repo.File][]byte{}
	for _, f := range files {
		if c.files[f] != nil {
			read[f] = c.files[f]
		}
	}
	return read, c.failure
}

func (c *cachedSource) fetch(ctx context.Context, files []repo.File) error {
	const batch = 100
	for some := range slices.Chunk(files, batch) {
		if len(files) > repo.MaxFiles || c.size > repo.MaxTotalBytes {
			return repo.ErrTooManyFiles
		}
		read, err := c.source.Read(ctx, some)
		if err != nil {
			return fmt.Errorf("reading the repository's files: %w", err)
		}
		for _, f := range some {
			c.files[f], c.size = read[f], c.size+len(read[f])
		}
	}
	return nil
}

// sameAt takes the files that have been read at one revision to be the same at another, but for those that changed.
func (c *cachedSource) sameAt(rev, other string, changed []string) {
	for _, path := range c.lists[rev] {
		data, held := c.files[repo.File{Rev: rev, Path: path}]
		if held && !has(changed, path) {
			c.files[repo.File{Rev: other, Path: path}] = data
		}
	}
}

func filesAt(rev string, paths []string) []repo.File {
	files := make([]repo.File, len(paths))
	for i, path := range paths {
		files[i] = repo.File{Rev: rev, Path: path}
	}
	return files
}
