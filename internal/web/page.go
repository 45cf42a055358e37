package web

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
	"github.com/draingate/draingate/policy/watch"
)

// How much the page shows, whatever is stored.
const (
	shownCards       = 36
	shownFindings    = 50
	shownProbes      = 96
	shownPredictions = 8
	shownEntries     = 10
	// recent is how many attempts and rolls are read, for the score and for "show more".
	recent = 100
)

// page is one cluster, ready for the template.
type page struct {
	Name      string
	Tabs      []tab
	GitHubURL string
	policy.Assessment

	// Cards are the nodes that get a card: all, or in a large cluster those that are not ready.
	Cards []card
	Large bool
	// Problems and Notes are the findings shown, and Unshown counts the rest.
	Problems, Notes []policy.Finding
	Unshown         int
	Bars            []bar

	Entries []entry
	More    bool
	Probes  []history.Probe
	// Passed counts the probes that would have let a roll go ahead.
	Passed      int
	Predictions []watch.Prediction
	Marks       []tally
}

type tab struct {
	Name    string
	Verdict policy.Verdict
}

type card struct {
	policy.NodeVerdict
	Turn int
	// Stalls marks where the roll stops, and Unreached the nodes after it.
	Stalls, Unreached bool
}

type tally struct {
	Mark  watch.Mark
	Count int
}

func (s Site) page(ctx context.Context, name string, more bool) (page, error) {
	p := page{Name: name, GitHubURL: s.GitHubURL}
	for _, cluster := range s.Clusters {
		as, err := s.Readiness(ctx, cluster)
		if err != nil { // the history is still worth showing
			s.Log.Warn("judging a cluster for the page", "cluster", cluster, "error", err)
			as = policy.Assessment{Verdict: policy.Unknown, NotChecked: []policy.Text{"anything, since the roll could not be judged; the server's log says why"}}
		}
		if p.Tabs = append(p.Tabs, tab{cluster, as.Verdict}); cluster == name {
			p.show(as)
		}
	}

	attempts, err := s.Records.Attempts(ctx, store.Filter{Cluster: name, Last: recent})
	if err != nil {
		return p, fmt.Errorf("reading attempts: %w", err)
	}
	rolls, err := s.Records.Rolls(ctx, name, recent)
	if err != nil {
		return p, fmt.Errorf("reading rolls: %w", err)
	}
	if p.Probes, err = s.Records.Probes(ctx, name, shownProbes); err != nil {
		return p, fmt.Errorf("reading probes: %w", err)
	}
	for _, probe := range p.Probes {
		if probe.Verdict.Passes(false) {
			p.Passed++
		}
	}
	p.list(attempts, rolls, more, s.Now())
	p.score(watch.Predictions(attempts, rolls))
	return p, nil
}

func (p *page) show(as policy.Assessment) {
	p.Assessment, p.Large, p.Bars = as, len(as.Nodes) > shownCards, barsOf(as.Chain)
	stall := slices.IndexFunc(as.Nodes, func(n policy.NodeVerdict) bool { return n.Verdict.Stalls() })
	for i, node := range as.Nodes {
		if !p.Large || i == stall || node.Verdict > policy.Ready && len(p.Cards) < shownCards {
			p.Cards = append(p.Cards, card{node, i + 1, i == stall, stall >= 0 && i > stall})
		}
	}
	p.Unshown = max(len(as.Findings)-shownFindings, 0)
	for _, f := range as.Findings[:len(as.Findings)-p.Unshown] {
		if f.Severity == policy.Note {
			p.Notes = append(p.Notes, f)
		} else {
			p.Problems = append(p.Problems, f)
		}
	}
}

// list puts attempts, and the rolls that belong to none, in one list, newest first.
func (p *page) list(attempts []history.Attempt, rolls []history.Roll, more bool, now time.Time) {
	listed := map[int64]bool{}
	for _, a := range attempts {
		for _, run := range a.Runs(history.Deploy) {

			listed[history.RollDuring(rolls, run).Started.UnixNano()] = true
		}
		p.Entries = append(p.Entries, attemptEntry(a, rolls))
	}
	for _, roll := range rolls {
		if !listed[roll.Started.UnixNano()] {
			p.Entries = append(p.Entries, rollEntry(roll))
		}
	}
	slices.SortStableFunc(p.Entries, func(a, b entry) int { return b.At.Compare(a.At) })
	shown := shownEntries
	if more {
		shown = recent
	}
	p.More = !more && len(p.Entries) > shown
	p.Entries = p.Entries[:min(len(p.Entries), shown)]
	for i := range p.Entries {
		p.Entries[i].draw(now)
	}
}

func (p *page) score(predictions []watch.Prediction) {
	counts := map[watch.Mark]int{}
	for _, prediction := range slices.Backward(predictions) {
		if counts[prediction.Mark()]++; len(p.Predictions) < shownPredictions {
			p.Predictions = append(p.Predictions, prediction)
		}
	}
	for _, mark := range []watch.Mark{watch.Right, watch.Hedged, watch.Missed, watch.FalseAlarm} {
		p.Marks = append(p.Marks, tally{mark, counts[mark]})
	}
}

// bar is a link of the timeout chain, drawn inside the next. Width is a percentage, and Y and Height are pixels.
type bar struct {
	policy.Limit
	Depth     int
	Width     float64
	Y, Height int
}

// barsOf returns the outermost first, so that each is painted over the one that should hold it.
func barsOf(chain []policy.Limit) []bar {
	const height, innermost = 200, 20
	longest := int64(1)
	for _, limit := range chain {
		longest = max(longest, limit.Seconds)
	}
	var bars []bar
	for _, limit := range slices.Backward(chain) {
		depth := len(bars)
		inset := depth * (height - innermost) / 2 / max(len(chain)-1, 1)
		b := bar{limit, depth + 6 - len(chain), 100, inset, height - 2*inset}
		if limit.Seconds > 0 {
			b.Width = max(97*float64(limit.Seconds)/float64(longest), 0.5)
		}
		bars = append(bars, b)
	}
	return bars
}
