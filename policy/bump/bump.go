// Package bump says when the next Talos patch can be expected as a pull
// request, from Talos's releases and a repository's Renovate settings.
package bump

import (
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
)

// Release is one of Talos's.
type Release struct {
	Version   string    `json:"version"`
	Published time.Time `json:"published"`
}

// Offer is an open pull request that moves the pin.
type Offer struct {
	Pull    int
	Version string
}

// Status is where the next patch stands.
type Status int

const (
	Unknown Status = iota // the pin or the releases could not be read
	UpToDate
	Open     // a pull request offers it
	Due      // Renovate may offer it from a given time
	Overdue  // that time is well past
	Hidden   // Renovate offers a minor in its place
	Unwanted // Renovate is not set up to offer it
)

// Next is the next patch.
type Next struct {
	Status Status
	Pin    string
	// Patch is empty when the pin is the newest of its minor.
	Patch string
	// Minor is the newest release of a later minor or, for Hidden, the one that hides the patch.
	Minor string
	// Pull offers the patch or hides it. It is 0 when the minor that hides it has none.
	Pull int
	// After is when the patch is old enough for Renovate.
	After    time.Time
	Renovate Renovate
}

// renovateLag is how long Renovate may take to notice. The hosted app visits a quiet repository every four hours.
const renovateLag = 4 * time.Hour

type release struct {
	*semver.Version
	published time.Time
}

// Expect finds the next patch after a pin.
func Expect(pin string, releases []Release, offers []Offer, renovate Renovate, now time.Time) Next {
	next := Next{Pin: pin, Renovate: renovate}
	pinned, err := semver.NewVersion(pin)
	if err != nil || len(releases) == 0 {
		return next
	}
	sameMinor := func(v *semver.Version) bool { return v.Major() == pinned.Major() && v.Minor() == pinned.Minor() }
	var patches, minors []release
	for _, r := range releases {
		switch v, err := semver.NewVersion(r.Version); {
		case err != nil || v.Prerelease() != "" || !v.GreaterThan(pinned):
		case sameMinor(v):
			patches = append(patches, release{v, r.Published})
		default:
			minors = append(minors, release{v, r.Published})
		}
	}
	if len(minors) > 0 {
		next.Minor = slices.MaxFunc(minors, byVersion).Original()
	}
	if len(patches) == 0 {
		next.Status = UpToDate
		return next
	}

	// Renovate offers the newest release that is old enough, or else waits for the first to be.
	patch, ripe := newestRipe(patches, renovate.PatchAge, now)
	if !ripe {
		patch = slices.MinFunc(patches, func(a, b release) int { return a.published.Compare(b.published) })
	}
	next.Patch, next.After = patch.Original(), patch.published.Add(renovate.PatchAge)

	var parked Offer
	for _, offer := range offers {
		switch v, err := semver.NewVersion(offer.Version); {
		case err != nil || !v.GreaterThan(pinned):
		case sameMinor(v):
			next.Status, next.Patch, next.Pull = Open, offer.Version, offer.Pull
			return next
		case parked.Pull == 0:
			parked = offer
		}
	}
	minor, minorRipe := newestRipe(minors, renovate.MinorAge, now)
	switch {
	case !renovate.Enabled:
		next.Status = Unwanted
	case !renovate.SeparatePatch && parked.Pull != 0:
		next.Status, next.Minor, next.Pull = Hidden, parked.Version, parked.Pull
	case !renovate.SeparatePatch && minorRipe && !renovate.SkipsMinors:
		next.Status, next.Minor = Hidden, minor.Original()
	case now.Sub(next.After) > renovateLag:
		next.Status = Overdue
	default:
		next.Status = Due
	}
	return next
}

func byVersion(a, b release) int { return a.Compare(b.Version) }

func newestRipe(releases []release, age time.Duration, now time.Time) (release, bool) {
	ripe := slices.DeleteFunc(slices.Clone(releases), func(r release) bool { return now.Sub(r.published) < age })
	if len(ripe) == 0 {
		return release{}, false
	}
	return slices.MaxFunc(ripe, byVersion), true
}
