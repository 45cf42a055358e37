package deploylog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/policy/history"
)

// refusal opens the line that kubectl's drain library, which every roller uses, repeats while a budget says no.
const refusal = "error when evicting pod"

// roll follows what the roller says.
type roll struct {
	drains  []history.Drain
	onDrain func(node string)
	// unfinished is set while the roller has said that there is more to come.
	unfinished bool
	stepState
}

// stepState is what does not outlive a step.
type stepState struct {
	// open maps each draining node to its place in drains. talosctl drains several at once.
	open map[string]int
	// node and address name the node whose turn it is.
	node, address string
	// lastTurn is set when KSail has counted up to its total.
	lastTurn bool
	// implicitEnd is set for KSail, which says nothing when a drain ends and just goes on.
	implicitEnd bool
	// cordoned are the nodes that kubectl has yet to drain. It cordons them all first.
	cordoned []cordon
	// guessed is set when the open drain's node is only the likeliest of those.
	guessed bool
	// refused holds when each pod was last refused.
	refused map[string]*stamp
	// fault is the roller's last error, until something shows that it was overcome.
	fault *history.Diagnosis
}

type cordon struct {
	node string
	at   time.Time
}

func (r *roll) read(l *line) {
	text := l.text
	switch {
	case strings.HasPrefix(text, "evicting pod "):
		if len(r.open) == 0 && !strings.HasSuffix(text, "dry run)") {
			r.evicting()
		}
	case strings.HasPrefix(text, refusal) && r.readRetry(l):
	case r.readKubectl(l), r.readTalosctl(l), r.readFault(l):
	default:
		r.readKSail(l)
	}
}

func (r *roll) readRetry(l *line) bool {
	end := strings.IndexByte(l.text, '(')
	if end < 0 || !strings.HasPrefix(l.text[end:], "(will retry") {
		return false
	}
	if at := r.refused[l.text[:end]]; at != nil {
		*at = l.at
	} else if len(r.refused) < mostKept && end < 2*longestName {
		if r.refused == nil {
			r.refused = map[string]*stamp{}
		}
		r.refused[strings.Clone(l.text[:end])] = new(l.at)
	}
	return true
}

// stillRefused lists the pods that a budget was holding in the last minute before a moment.
func (r *roll) stillRefused(at time.Time) []string {
	var pods []string
	for text, last := range r.refused {
		if !at.IsZero() && at.Sub(last.time()) <= time.Minute {
			pods = append(pods, podsIn(text, neverEvicted)...)
		}
	}
	return sorted(pods)
}

// evicting notes that pods are being evicted although no drain is known to be open.
func (r *roll) evicting() {
	switch last := len(r.drains) - 1; {
	case len(r.cordoned) > 0:
		next := r.cordoned[0]
		r.begin(next.node, next.at)
		r.guessed = true
	case r.implicitEnd && r.fault == nil && last >= 0 && r.drains[last].Node == r.node:
		r.open[r.node] = last // the line that seemed to be KSail's next step was someone else's
	}
}

func (r *roll) begin(node string, at time.Time) {
	node = keep(node)
	if r.fault != nil && (r.fault.Node == "" || r.fault.Node == node) {
		r.fault = nil
	}
	if r.open == nil {
		r.open = map[string]int{}
	}
	r.open[node], r.node, r.guessed, r.refused = len(r.drains), node, false, nil
	r.drains = append(r.drains, history.Drain{Node: node, Started: at})
	r.onDrain(node)
}

// end closes a node's drain on a line that names it.
func (r *roll) end(l *line, node string, finished bool) {
	i, open := r.open[node]
	waiting := slices.IndexFunc(r.cordoned, func(c cordon) bool { return c.node == node })
	last := len(r.drains) - 1
	switch {
	case open:
	case waiting >= 0:
		if r.guessed && len(r.open) > 0 {
			r.drains, r.open = r.drains[:last], nil
		}
		i = len(r.drains)
		r.begin(node, r.cordoned[waiting].at)
	case !finished && last >= 0 && r.drains[last].Node == node && r.drains[last].Finished && r.implicitEnd:
		i = last // what followed it was KSail cleaning up, not going on
	default:
		return
	}
	r.close(i, l, finished)
	if waiting >= 0 {
		r.cordoned = r.cordoned[waiting+1:]
		for i := range r.cordoned {
			r.cordoned[i].at = l.at.time()
		}
	}
}

func (r *roll) endAll(l *line, finished bool) {
	if len(r.open) > 0 {
		for _, node := range slices.Sorted(maps.Keys(r.open)) {
			r.end(l, node, finished)
		}
	}
}

func (r *roll) close(i int, l *line, finished bool) {
	drain := &r.drains[i]
	drain.Finished = finished
	if at := l.at.time(); !at.IsZero() && !drain.Started.IsZero() {
		drain.Seconds = new(int64(max(at.Sub(drain.Started), 0).Round(time.Second) / time.Second))
	}
	delete(r.open, drain.Node)
}

// abandon ends the open drains, unfinished.
func (r *roll) abandon(l *line) { r.endAll(l, false) }

// endStep forgets a step. If it had failed, its drains would be closed by now.
func (r *roll) endStep(l *line) {
	r.endAll(l, r.implicitEnd)
	r.stepState = stepState{}
}

func (r *roll) draining() bool { return len(r.open) > 0 }

// busyNode is the node whose turn it is, if any.
func (r *roll) busyNode() string {
	if _, open := r.open[r.node]; !open && r.draining() {
		return slices.Min(slices.Collect(maps.Keys(r.open)))
	}
	return cmp.Or(r.node, r.address)
}

// nodeNamedIn is the busy node, if text names it or its address.
func (r *roll) nodeNamedIn(text string) string {
	for word := range strings.FieldsSeq(text) {
		if word = strings.Trim(word, `":,`); word != "" && (word == r.node || word == r.address) {
			return r.busyNode()
		}
	}
	return ""
}

const longestName = 253

func isName(word string) bool {
	return word != "" && len(word) <= longestName && !strings.ContainsAny(word, " \t")
}
