// Package watch keeps an eye on a cluster between bumps: it says when scheduled
// probes are worth telling people of, and keeps score of what was predicted.
package watch

import (
	"slices"

	"github.com/draingate/draingate/policy/history"
)

// News is what the latest probes give reason to say.
type News int

const (
	Nothing News = iota
	NotReady
	Recovered
)

// toRecover is how many probes in a row end an alert. One would let a flapping cluster raise it again and again.
const toRecover = 2

// Read looks at probes, oldest first, and returns the run of them that makes
// the news. An alert is raised after so many in a row are not ready. Probes
// taken during a roll count for nothing.
func Read(probes []history.Probe, after int, alerted bool) (News, []history.Probe) {
	probes = slices.DeleteFunc(slices.Clone(probes), func(p history.Probe) bool { return p.Rolling })
	first := len(probes)
	for first > 0 && probes[first-1].Verdict.Passes(false) == alerted {
		first--
	}
	switch run := probes[first:]; {
	case alerted && len(run) >= min(after, toRecover):
		return Recovered, run
	case !alerted && len(run) >= after:
		return NotReady, run
	}
	return Nothing, nil
}
