package k8s

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// `kubectl cluster-info dump` puts each container's log between its lists, and may sign off.
const (
	logStart = "==== START logs for container "
	logEnd   = "==== END logs for container "
	signOff  = "Cluster info dumped to "
)

// sections reads a file up to the next log in it, and counts its lines.
type sections struct {
	text    *bufio.Reader
	lines   int
	midLine bool
	err     error
}

// readError is why a file could not be read to its end, as opposed to what is wrong in it.
type readError struct{ error }

func (e readError) Error() string {
	if errors.Is(e.error, io.ErrUnexpectedEOF) {
		return "the archive is cut short"
	}
	return e.error.Error()
}

// fill returns what is buffered, which is at least n bytes unless the file ends first.
func (s *sections) fill(n int) []byte {
	if _, err := s.text.Peek(n); err != nil && !errors.Is(err, io.EOF) && s.err == nil {
		s.err = readError{err}
	}
	buffered, _ := s.text.Peek(s.text.Buffered())
	return buffered
}

func (s *sections) peek() []byte { return s.fill(4 << 10) }

func endsSection(line []byte) bool {
	return bytes.HasPrefix(line, []byte(logStart)) || bytes.HasPrefix(line, []byte(signOff))
}

func (s *sections) Read(p []byte) (n int, err error) {
	for n < len(p) {
		window := s.fill(len(logStart))
		if len(window) == 0 || !s.midLine && endsSection(window) {
			if n == 0 {
				err = io.EOF
			}
			break
		}
		window = window[:min(len(window), len(p)-n)]
		end := 0
		for s.midLine = false; end < len(window) && (end == 0 || window[end] != logStart[0] && window[end] != signOff[0]); s.lines++ {
			length := bytes.IndexByte(window[end:], '\n')
			if length < 0 {
				end, s.midLine = len(window), true
				break
			}
			end += length + 1
		}
		n += copy(p[n:], window[:end])
		_, _ = s.text.Discard(end) // it is buffered
	}
	return n, err
}

// next skips what ended a section, and reports whether the file goes on. What it skips counts towards the limit.
func (s *sections) next(limit *limitedReader) (more bool, err error) {
	for endsSection(s.peek()) {
		first, _ := s.text.ReadSlice('\n') // the next peek meets any error again
		s.lines++
		container, isLog := bytes.CutPrefix(bytes.TrimSpace(first), []byte(logStart))
		if !isLog {
			continue
		}
		// A log that lacks its last newline has the marker on its own last line.
		last, start := append([]byte(logEnd), container...), s.lines
		for found := false; !found; {
			window := s.fill(min(len(last)+1, s.text.Size()))
			skip := len(window) - len(last) + 1
			if at := bytes.Index(window, last); at >= 0 {
				skip, found = at+len(last), true
			} else if skip <= 0 {
				return false, fmt.Errorf("line %d: a container's log does not end, so the dump seems to be cut short", start)
			}
			s.lines += bytes.Count(window[:skip], []byte("\n"))
			_, _ = s.text.Discard(skip) // it is buffered
			if limit.read += int64(skip); limit.read > MaxFileBytes {
				return false, errFileTooLarge
			}
		}
		_, _ = s.text.ReadSlice('\n')
		s.lines++
	}
	return len(s.peek()) > 0, nil
}
