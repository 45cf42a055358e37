package k8s

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/draingate/draingate/policy/cluster"
)

// Progress is how far a Read has come.
type Progress struct {
	KindsDone, Kinds, Objects int
	// Err says why a kind just failed. It may hold an address or the server's
	// own words, so it is for a terminal or a log.
	Err error
}

// Read lists every kind once, all at the same time. A kind that cannot be read
// is a Failure in the snapshot. Report, unless nil, is called after each page
// and each kind, one call at a time.
func (c *Client) Read(ctx context.Context, kinds []*cluster.Kind, report func(Progress)) *cluster.Snapshot {
	s := &cluster.Snapshot{Lists: map[*cluster.Kind]cluster.List{}}
	progress := Progress{Kinds: len(kinds)}
	var mu sync.Mutex
	advance := func(step func()) {
		mu.Lock()
		defer mu.Unlock()
		progress.Err = nil
		if step(); report != nil {
			report(progress)
		}
	}

	_ = c.whileUp(ctx, kinds, func(ctx context.Context, kind *cluster.Kind) { // each kind keeps its own error
		objects, _, err := c.list(ctx, kind, func(n int) { advance(func() { progress.Objects += n }) })
		advance(func() {
			s.Lists[kind] = cluster.List{Objects: objects, Failure: failureOf(err)}
			progress.KindsDone++
			if !s.Read(kind) {
				progress.Err = fmt.Errorf("listing %s: %w", kind, err)
			}
		})
	})
	s.At = time.Now()
	return s
}

type listMeta struct {
	Revision string `json:"resourceVersion"`
	Continue string `json:"continue"`
}

// list returns all objects of a kind, and the revision from which to watch them.
func (c *Client) list(ctx context.Context, kind *cluster.Kind, onPage func(objects int)) ([]cluster.Object, string, error) {
	objects, revision, err := c.listPages(ctx, kind, c.PageSize, onPage)
	if apierrors.IsResourceExpired(err) { // etcd compacted between two pages, which one page cannot suffer
		return c.listPages(ctx, kind, 0, onPage)
	}
	return objects, revision, err
}

func (c *Client) listPages(ctx context.Context, kind *cluster.Kind, size int, onPage func(objects int)) ([]cluster.Object, string, error) {
	objects := newCollector()
	query := url.Values{"limit": {strconv.Itoa(size)}}
	for {
		before := objects.count
		page, err := c.readPage(ctx, kind, query, objects)
		if err == nil {
			onPage(objects.count - before)
		}
		if err != nil || page.Continue == "" {
			if err := cmp.Or(objects.wait(), err); err != nil {
				return nil, "", err
			}
			return objects.byKind()[kind], page.Revision, nil
		}
		query.Set("continue", page.Continue)
	}
}

func (c *Client) readPage(ctx context.Context, kind *cluster.Kind, query url.Values, objects *collector) (page listMeta, err error) {
	body, err := c.open(ctx, kind, query)
	if err != nil {
		return page, err
	}
	defer body.Close()

	in := &limitedReader{r: body}
	dec := jsontext.NewDecoder(in, lenient)
	isList := false
	err = members(dec, func(name string) error {
		switch name {
		case "metadata":
			return json.UnmarshalDecode(dec, &page)
		case "items":
			isList = true
			return values(dec, in, func(raw []byte) error { return objects.add(kind, raw) })
		}
		return dec.SkipValue()
	})
	if err == nil && !isList {
		err = fmt.Errorf("%w answer: it is not a list", errMalformed)
	}
	return page, err
}
