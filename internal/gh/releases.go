package gh

import (
	"context"
	"slices"
	"time"
)

// Talos is the repository that publishes Talos's releases.
const Talos = "siderolabs/talos"

// Release is a published release.
type Release struct {
	Tag         string    `json:"tag_name"`
	URL         string    `json:"html_url"`
	Prerelease  bool      `json:"prerelease"`
	PublishedAt time.Time `json:"published_at"`
}

// Releases lists the latest hundred releases of a public repository, with this one's token.
// Enterprise Server holds no copy of github.com's repositories, so there it is ErrNotFound.
func (r *Repo) Releases(ctx context.Context, of string) ([]Release, error) {
	var releases []Release
	err := r.get(ctx, r.app.Repo(of).path("releases")+"?per_page=100", &releases)
	drafts := func(release Release) bool { return release.PublishedAt.IsZero() }
	return slices.DeleteFunc(releases, drafts), failed(err, "listing the releases of %s", of)
}
