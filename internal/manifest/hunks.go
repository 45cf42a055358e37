package manifest

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// hunk is a run of changed lines. The line numbers are those of its first line, before and after.
type hunk struct {
	oldLine, newLine, removed int
	added                     []string
}

func hunks(before, after string) (found []hunk) {
	offset, oldLine, grown := 0, 1, 0
	for _, e := range udiff.Lines(before, after) {
		oldLine += strings.Count(before[offset:e.Start], "\n")
		h := hunk{oldLine, oldLine + grown, len(lines(before[e.Start:e.End])), lines(e.New)}
		offset, grown = e.Start, grown+len(h.added)-h.removed
		if last := len(found) - 1; last >= 0 && found[last].oldLine+found[last].removed == h.oldLine {
			found[last].removed, found[last].added = found[last].removed+h.removed, append(found[last].added, h.added...)
		} else {
			found = append(found, h)
		}
	}
	return found
}

// lines keeps each line's ending.
func lines(text string) []string { return slices.Collect(strings.Lines(text)) }
