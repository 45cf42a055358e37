package deploylog

import (
	"slices"
	"strings"
)

func (r *roll) readKSail(l *line) {
	text := l.text
	if node, ok := strings.CutPrefix(text, "Draining "); ok {
		node, ok = strings.CutSuffix(strings.TrimPrefix(node, "node "), "...")
		// A lone word at the margin, as in "Draining connections...", is some script's.
		if ok && isName(node) && (l.indented || node == r.node || strings.ContainsAny(node, "-0123456789")) {
			r.endAll(l, r.implicitEnd && node != r.node)
			r.begin(node, l.at.time())
			r.implicitEnd, r.unfinished = true, true
			return
		}
	}
	if !isKSailStep(l) {
		return
	}
	if r.implicitEnd {
		r.endAll(l, true)
	}
	switch first, rest, _ := strings.Cut(text, " "); {
	case first[0] == '[':
		turn, total, _ := strings.Cut(strings.Trim(first, "[]"), "/")
		if turn == "1" {
			r.fault = nil // the roll starts over
		}
		r.node, r.address, r.lastTurn, r.unfinished = "", keep(addressIn(rest)), turn == total, true
	case first == "Cordoning":
		node, _, _ := strings.Cut(strings.TrimSuffix(rest, "..."), " ")
		r.node = keep(node)
	case first == "✓" && endsTurn(rest):
		r.unfinished = r.address != "" && !r.lastTurn
		r.node, r.address = "", ""
	}
}

// isKSailStep recognises KSail's progress by its shape, since the step after a drain differs with the kind of roll.
func isKSailStep(l *line) bool {
	text := l.text
	if !l.indented && !strings.HasSuffix(text, "...") && text[0] != "✓"[0] {
		return false
	}
	first, rest, _ := strings.Cut(text, " ")
	switch {
	case first == "✓":
		return l.indented || endsTurn(rest)
	case first == "⚠":
		return strings.HasPrefix(rest, "Could not reconcile")
	case first[0] == '[':
		return strings.Trim(first, "0123456789[]") == "/" && addressIn(rest) != ""
	case first == "Waiting":
		return strings.HasSuffix(rest, "to become ready...")
	}
	return first[0] >= 'A' && first[0] <= 'Z' && strings.HasSuffix(first, "ing") && first != "Warning" ||
		strings.HasPrefix(rest, "already at ")
}

func endsTurn(text string) bool {
	first, _, _ := strings.Cut(text, " ")
	return first == "Node" || first == "Recycled" || first == "Rebooted" || first == "Replaced"
}

// addressIn reads the node out of the line that opens its turn, such as "Upgrading 203.0.113.11 (worker)...".
func addressIn(text string) string {
	for _, before := range [...]string{"autoscaler node ", " server ", "Rolling reboot for ", "Upgrading "} {
		if _, rest, ok := strings.Cut(text, before); ok {
			address, _, _ := strings.Cut(strings.TrimSuffix(rest, "..."), " ")
			return address
		}
	}
	return ""
}

func (r *roll) readKubectl(l *line) bool {
	rest, ok := strings.CutPrefix(l.text, "node/")
	if !ok {
		return false
	}
	node, did, _ := strings.Cut(rest, " ")
	if !isName(node) {
		return false
	}
	switch did {
	case "cordoned", "already cordoned":
		r.implicitEnd = false
		if _, open := r.open[node]; open && !r.guessed {
			break // a script announced this drain as KSail would
		}
		r.endAll(l, false)
		if did == "already cordoned" && slices.ContainsFunc(r.cordoned, func(c cordon) bool { return c.node == node }) {
			r.cordoned = nil // it was cordoned ahead of time, and this is its own drain
		}
		if len(r.cordoned) < mostKept {
			r.cordoned = append(r.cordoned, cordon{keep(node), l.at.time()})
		}
	case "drained":
		r.end(l, node, true)
		r.unfinished = false
	case "uncordoned":
		r.endAll(l, false)
		r.cordoned = slices.DeleteFunc(r.cordoned, func(c cordon) bool { return c.node == node })
		r.node = ""
	}
	return true
}

func (r *roll) readTalosctl(l *line) bool {
	text := strings.TrimPrefix(l.text, "* ")
	space := strings.IndexByte(text, ' ')
	if space < 2 || text[space-1] != ':' {
		return false
	}
	node, did := strings.Trim(text[:space-1], `"`), text[space+1:]
	// With several nodes, each report repeats the state of them all.
	switch _, open := r.open[node]; did {
	case "draining node", "task: cordonAndDrainNode action: START":
		if !open && isName(node) {
			r.begin(node, l.at.time())
			r.implicitEnd, r.unfinished = false, true
		}
	case "node drained", "task: cordonAndDrainNode action: STOP":
		if open {
			r.end(l, node, true)
		}
	case "node uncordoned", "post check passed":
		r.node, r.unfinished = "", false
	default:
		return strings.HasPrefix(did, "evicting pod ") || strings.HasPrefix(did, "evicted pod ") || strings.HasPrefix(did, "failed to evict pod ")
	}
	return true
}
