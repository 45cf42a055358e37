package deploylog

import (
	"cmp"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// match is a phrase as found in a line. Its strings point into the line.
type match struct {
	*form
	start, end                           int
	node, namespace, name, pods, timeout string
}

// form is one form of a phrase, cut into its literal parts and its holes.
type form struct {
	*phrase
	// order is the phrase's place in the table.
	order int
	parts []string
	// key is the longest literal part, by which the form is found.
	key int
}

// index finds every form in a line by looking at four bytes in every few. Each form is
// filed under enough pieces of its key that one of them is looked at, wherever it lies.
type index struct {
	stride  int
	filed   [1 << 16]uint16
	buckets [][]piece
}

type piece struct {
	bytes  uint32
	offset int
	form   *form
}

const pieceSize = 4

var (
	optional  = regexp.MustCompile(`‹([^›]*)›`)
	formParts = regexp.MustCompile(`\{\w+\}|[^{]+`)
)

func spellings(text string) []string {
	at := optional.FindStringSubmatchIndex(text)
	if at == nil {
		return []string{text}
	}
	return append(spellings(text[:at[0]]+text[at[2]:at[3]]+text[at[1]:]), spellings(text[:at[0]]+text[at[1]:])...)
}

func newIndex(table []phrase) *index {
	x := &index{stride: math.MaxInt, buckets: [][]piece{nil}}
	var forms []*form
	for i := range table {
		for _, text := range table[i].forms {
			for _, spelling := range spellings(text) {
				f := &form{phrase: &table[i], order: i, parts: formParts.FindAllString(spelling, -1)}
				for j, part := range f.parts {
					if !isHole(part) && (isHole(f.parts[f.key]) || len(part) > len(f.parts[f.key])) {
						f.key = j
					}
				}
				if isHole(f.parts[f.key]) || len(f.parts[f.key]) < pieceSize {
					panic("a phrase needs four letters in a row: " + spelling)
				}
				forms, x.stride = append(forms, f), min(x.stride, len(f.parts[f.key])-pieceSize+1)
			}
		}
	}
	shared := map[uint32]int{}
	for _, f := range forms {
		for key := f.parts[f.key]; len(key) >= pieceSize; key = key[1:] {
			shared[pieceOf(key)]++
		}
	}
	for _, f := range forms {
		for first := range x.stride {
			// Of the pieces that are looked at together, the one that fewest forms have makes the fewest false starts.
			key := f.parts[f.key]
			p := piece{pieceOf(key[first:]), first, f}
			for offset := first; offset+pieceSize <= len(key); offset += x.stride {
				if bytes := pieceOf(key[offset:]); shared[bytes] < shared[p.bytes] {
					p.bytes, p.offset = bytes, offset
				}
			}
			bucket := &x.filed[slot(p.bytes)]
			if *bucket == 0 {
				*bucket, x.buckets = uint16(len(x.buckets)), append(x.buckets, nil) //nolint:gosec // there are no more buckets than slots
			}
			x.buckets[*bucket] = append(x.buckets[*bucket], p)
		}
	}
	return x
}

func isHole(part string) bool { return part[0] == '{' }

// pieceOf reads four bytes, in lower case.
func pieceOf(s string) uint32 {
	_ = s[3]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24 | 0x20202020
}

func slot(bytes uint32) uint32 { return bytes * 0x9e3779b1 >> 16 }

// next is the first place from at, in strides, where a piece may be, or -1.
func (x *index) next(text string, at int) int {
	for stride := x.stride; at+pieceSize <= len(text); at += stride {
		if x.filed[slot(pieceOf(text[at:at+pieceSize]))] != 0 {
			return at
		}
	}
	return -1
}

// find appends the phrases in a line, from left to right.
func (x *index) find(found []match, text string) []match {
	for at := x.next(text, 0); at >= 0 && len(found) < mostKept; at = x.next(text, at+x.stride) {
		bytes := pieceOf(text[at:])
		for _, p := range x.buckets[x.filed[slot(bytes)]] {
			if p.bytes != bytes {
				continue
			}
			key := p.form.parts[p.form.key]
			start, end := at-p.offset, at-p.offset+len(key)
			if start < 0 || end > len(text) || text[end-1]|0x20 != key[len(key)-1]|0x20 || !sameWords(text[start:end], key) {
				continue
			}
			if m := (match{form: p.form, start: start, end: end}); m.grow(text) {
				found = append(found, m)
			}
		}
	}
	if len(found) < 2 {
		return found
	}
	slices.SortFunc(found, func(a, b match) int { return cmp.Or(a.start-b.start, b.end-a.end, a.order-b.order) })
	kept := found[:1]
	for _, m := range found[1:] {
		if m.end > kept[len(kept)-1].end {
			kept = append(kept, m)
		}
	}
	return kept
}

func sameWords(a, b string) bool { return a == b || strings.EqualFold(a, b) }

// grow matches the parts on each side of the key.
func (m *match) grow(text string) bool {
	for i := m.key + 1; i < len(m.parts); i++ {
		part, rest := m.parts[i], text[m.end:]
		if !isHole(part) {
			if len(rest) < len(part) || !sameWords(rest[:len(part)], part) {
				return false
			}
			m.end += len(part)
			continue
		}
		value, size, quoted := holeAfter(rest, part)
		// "Draining node before upgrade" names no node.
		isProse := i == len(m.parts)-1 && !quoted && len(rest) > size+1 && rest[size] == ' ' && isWord(rest[size+1:size+2])
		if !m.fill(part, value, isProse) {
			return false
		}
		m.end += size
	}
	for i := m.key - 1; i >= 0; i-- {
		part, before := m.parts[i], text[:m.start]
		if !isHole(part) {
			if len(before) < len(part) || !sameWords(before[len(before)-len(part):], part) {
				return false
			}
			m.start -= len(part)
			continue
		}
		value, size, quoted := holeBefore(before, part)
		m.start -= size
		// Nor does "error during upgrade: rpc error", or `stopping container "a1": rpc error`.
		before = text[:m.start]
		if i == 0 && part == "{node}" && endsInWord(before) && !isAddress(value) && !strings.HasSuffix(before, "node ") {
			return false
		}
		isProse := i == 0 && !quoted && (before != "" && !strings.HasSuffix(before, "* ") || strings.EqualFold(value, "error"))
		if !m.fill(part, value, isProse) {
			return false
		}
	}
	return true
}

func (m *match) fill(hole, value string, isProse bool) bool {
	if value == "" || value[0] == '-' || len(value) > 2*longestName && hole != "{pods}" {
		return false
	}
	switch hole {
	case "{node}":
		m.node = value
		return value != "node" && (!strings.Contains(value, ":") || isAddress(value)) && (!isProse || !isWord(value))
	case "{pod}":
		if namespace, name, ok := strings.Cut(value, "/"); ok {
			m.namespace, value = namespace, name
		}
		m.name = value
	case "{name}":
		m.name = value
	case "{namespace}":
		m.namespace = value
	case "{timeout}":
		m.timeout = value
	case "{pods}":
		// A list that comes first has no other mark of where it starts.
		m.pods = value
		return !isHole(m.parts[0]) || strings.Contains(value, "/")
	default:
		panic("a phrase has the unknown hole " + hole)
	}
	return true
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func endsInWord(text string) bool {
	text, spaced := strings.CutSuffix(text, " ")
	return spaced && text != "" && text[len(text)-1] >= 'a' && text[len(text)-1] <= 'z'
}

func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' })
}

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

var inName, inNode, inPod, inList = byteSet(nameBytes), byteSet(nameBytes + ":"), byteSet(nameBytes + "/"), byteSet(nameBytes + "/, ()")

func byteSet(members string) *[256]bool {
	var set [256]bool
	for _, b := range []byte(members) {
		set[b] = true
	}
	return &set
}

// bytesOf says what may fill a hole, and how much of it. The bound keeps a line's cost in step with its length.
func bytesOf(hole string) (set *[256]bool, most int) {
	switch hole {
	case "{node}":
		return inNode, longestName + 1
	case "{pod}":
		return inPod, 2 * longestName
	case "{pods}":
		return inList, 32 << 10
	}
	return inName, longestName
}

// Structured loggers put backslashes before a quote, and editors curl it.
func isQuote(r rune) bool { return r == '\\' || r == '"' || r == '\'' || '‘' <= r && r <= '”' }

func holeAfter(text, hole string) (value string, size int, quoted bool) {
	set, most := bytesOf(hole)
	inner := strings.TrimLeftFunc(text, isQuote)
	quoted = len(inner) < len(text)
	for size < min(len(inner), most) && set[inner[size]] {
		size++
	}
	value = strings.TrimRight(inner[:size], ".:")
	rest := inner[len(value):]
	if quoted {
		rest = strings.TrimLeftFunc(rest, isQuote)
	}
	return value, len(text) - len(rest), quoted
}

func holeBefore(text, hole string) (value string, size int, quoted bool) {
	set, most := bytesOf(hole)
	inner := strings.TrimRightFunc(text, isQuote)
	quoted = len(inner) < len(text)
	start := len(inner)
	for start > max(len(inner)-most, 0) && set[inner[start-1]] {
		start--
	}
	rest := inner[:start]
	if quoted {
		rest = strings.TrimRightFunc(rest, isQuote)
	}
	// The end of a longer quotation, or of a path, is no name.
	endsPath := hole == "{node}" && strings.HasSuffix(rest, "/") && !strings.HasSuffix(rest, "node/")
	if endsPath || quoted && (hole == "{pods}" || len(rest) == start) {
		return "", 0, false
	}
	return inner[start:], len(text) - len(rest), quoted
}

// named lists the pods of a match, as "namespace/name", or by name alone where the roller gives no more.
func (m *match) named() []podName {
	if m.pods == "" {
		return []podName{{m.namespace, m.name}}
	}
	var pods []podName
	for item := range strings.SplitSeq(m.pods, ",") {
		words := strings.Fields(item)
		for _, word := range words {
			word = strings.Trim(word, ".()")
			if namespace, name, ok := strings.Cut(word, "/"); ok && namespace != "" && name != "" && !strings.Contains(name, "/") {
				pods = append(pods, podName{namespace, name})
			} else if !ok && len(words) == 1 && word != "" && !isHole(m.parts[0]) {
				pods = append(pods, podName{"", word})
			}
		}
	}
	return pods
}
