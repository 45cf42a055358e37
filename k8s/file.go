package k8s

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/draingate/draingate/policy/cluster"
)

// Limits on a file. Kubernetes stores objects of up to 1.5 MiB and supports
// 150,000 pods. Both parsers also refuse values nested over 10,000 deep.
const (
	MaxObjectBytes = 16 << 20
	MaxFileBytes   = 16 << 30
	MaxObjects     = 1_000_000
)

var (
	errObjectTooLarge = fmt.Errorf("an object is larger than the limit of %d MiB", MaxObjectBytes>>20)
	errFileTooLarge   = fmt.Errorf("the input is larger than the limit of %d GiB", MaxFileBytes>>30)
	errTooManyObjects = fmt.Errorf("the input holds more than the limit of %d objects", MaxObjects)
	errNoNodes        = errors.New("the input holds no nodes: write it with `draingate snapshot`, or add nodes to the kinds given to `kubectl get`")
)

var jsonStart = regexp.MustCompile(`^\s*[{[]`)

// Decode reads a snapshot that Encode wrote, or any number of lists and objects
// as kubectl writes them, in JSON or YAML. It skips objects of other kinds.
func Decode(r io.Reader, kinds []*cluster.Kind) (*cluster.Snapshot, error) {
	text := bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(r, 1<<16), unicode.BOMOverride(transform.Nop)), 1<<16)
	in := &limitedReader{r: text}
	dump := newDump(kinds, in)

	var err error
	if start, _ := text.Peek(text.Size()); jsonStart.Match(start) {
		err = readJSON(in, dump)
	} else {
		err = readYAML(in, dump)
	}
	if err := cmp.Or(dump.objects.wait(), err); err != nil {
		return nil, err
	}
	return dump.snapshot()
}

func readJSON(in io.Reader, dump *dump) error {
	dec := jsontext.NewDecoder(in, lenient)
	for {
		if dec.PeekKind() == 0 {
			if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
				return describeSyntax(err)
			}
			return nil
		}
		if err := dump.readPart(dec); err != nil {
			return describeSyntax(err)
		}
		if err := dump.endDocument(); err != nil {
			return err
		}
	}
}

// describeSyntax leaves out the error's JSON pointer, which is as long as the input is deep.
func describeSyntax(err error) error {
	for _, limit := range []error{errObjectTooLarge, errFileTooLarge} {
		if errors.Is(err, limit) {
			return limit
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON is cut short")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	return err
}

// limitedReader stops a parser from buffering an endless object.
type limitedReader struct {
	r                 io.Reader
	read, objectStart int64
}

func (l *limitedReader) Read(p []byte) (int, error) {
	switch {
	case l.read > MaxFileBytes:
		return 0, errFileTooLarge
	case l.read-l.objectStart > MaxObjectBytes:
		return 0, errObjectTooLarge
	}
	n, err := l.r.Read(p[:min(len(p), 1<<20)])
	l.read += int64(n)
	return n, err
}

func (l *limitedReader) nextObject() { l.objectStart = l.read }
