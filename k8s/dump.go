package k8s

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/draingate/draingate/policy/cluster"
)

// dump gathers the objects of a file's documents.
type dump struct {
	kinds   map[groupKind]*cluster.Kind
	in      *limitedReader
	objects *collector
	peek    jsontext.Decoder

	document  document
	documents int
	header    *header
}

// document is a list, a snapshot or one object. Which it is shows only at its end, as keys come in any order.
type document struct {
	typeMeta
	isList bool
	// rest holds every member but the items.
	rest map[string]jsontext.Value
	// untyped holds the items that wait for the list to say what they are.
	untyped [][]byte
}

func newDump(kinds []*cluster.Kind, in *limitedReader) *dump {
	d := &dump{kinds: map[groupKind]*cluster.Kind{}, in: in, objects: newCollector()}
	for _, kind := range kinds {
		d.kinds[groupKind{kind.Group, kind.Name}] = kind
	}
	return d
}

// readPart reads members of the current document.
func (d *dump) readPart(dec *jsontext.Decoder) error {
	doc := &d.document
	return members(dec, func(name string) error {
		if name == "items" {
			doc.isList = true
			return values(dec, d.in, d.addItem)
		}
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if doc.rest == nil {
			doc.rest = map[string]jsontext.Value{}
		}
		doc.rest[name] = value.Clone()
		switch name { // what is no string stays empty, and is refused as untyped
		case "apiVersion":
			_ = json.Unmarshal(value, &doc.apiVersion)
		case "kind":
			_ = json.Unmarshal(value, &doc.kind)
		case versionKey:
			return checkVersion(value)
		}
		return nil
	})
}

func (d *dump) addItem(raw []byte) error {
	t, err := typeOf(&d.peek, raw)
	if err != nil {
		return err
	}
	doc := &d.document
	if t.kind == "" {
		t = typeMeta{doc.apiVersion, strings.TrimSuffix(doc.kind, "List")}
	}
	if t.kind == "" || t.apiVersion == "" {
		if len(doc.untyped) == MaxObjects {
			return errTooManyObjects
		}
		doc.untyped = append(doc.untyped, bytes.Clone(raw))
		return nil
	}
	return d.add(t, raw)
}

func (d *dump) add(t typeMeta, raw []byte) error {
	if t.kind == "List" || strings.HasSuffix(t.kind, "List") && d.kinds[groupKind{t.groupKind().group, strings.TrimSuffix(t.kind, "List")}] != nil {
		return errors.New("a List holds another List: put them one after the other instead")
	}
	if kind := d.kinds[t.groupKind()]; kind != nil {
		return d.objects.add(kind, raw)
	}
	return nil
}

var errUntyped = errors.New("an object has no apiVersion or no kind: expected what `kubectl get -o json` or `-o yaml` writes")

func (d *dump) endDocument() error {
	doc := &d.document
	defer func() { *doc = document{} }()
	d.in.nextObject()
	if !doc.isList && doc.rest == nil {
		return nil
	}
	d.documents++
	rest, err := json.Marshal(doc.rest, canonical)
	if err != nil {
		return err
	}
	if _, ours := doc.rest[versionKey]; ours {
		if d.header, err = decodeHeader(rest); err != nil {
			return err
		}
	}
	if !doc.isList {
		if doc.kind == "" || doc.apiVersion == "" {
			return errUntyped
		}
		return d.add(doc.typeMeta, rest)
	}

	if doc.kind == "" && doc.apiVersion != "" { // kubectl writes the items between the two
		return errors.New("a list has an apiVersion but no kind, so it seems to be cut short")
	}
	var page listMeta
	if json.Unmarshal(doc.rest["metadata"], &page, lenient) == nil && page.Continue != "" {
		return errors.New("a list is only one page of a longer one (metadata.continue is set)")
	}
	untyped := doc.untyped
	doc.untyped = nil
	for _, raw := range untyped {
		if err := d.addItem(raw); err != nil {
			return err
		}
		if doc.untyped != nil {
			return errUntyped
		}
	}
	return nil
}

func (d *dump) snapshot() (*cluster.Snapshot, error) {
	s := &cluster.Snapshot{Lists: map[*cluster.Kind]cluster.List{}}
	for kind, objects := range d.objects.byKind() {
		s.Lists[kind] = cluster.List{Objects: latest(objects)}
	}
	switch {
	case d.header == nil:
		s.At = s.Newest()
	case d.documents > 1:
		return nil, errors.New("a draingate snapshot is joined to other documents: give it alone")
	default:
		d.header.apply(s, d.kinds)
	}
	if nodes := s.Lists[cluster.Nodes.Kind]; len(nodes.Objects) == 0 && nodes.Failure == "" {
		return nil, errNoNodes
	}
	return s, nil
}

// latest keeps the latest revision of each object, since joined dumps overlap.
func latest(objects []cluster.Object) []cluster.Object {
	at := make(map[objectKey]int, len(objects))
	kept := objects[:0]
	for _, object := range objects {
		i, seen := at[keyOf(object)]
		if !seen {
			at[keyOf(object)] = len(kept)
			kept = append(kept, object)
			continue
		}
		// Revisions are decimal numbers of any length.
		a, b := object.Metadata().Revision, kept[i].Metadata().Revision
		if cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) >= 0 {
			kept[i] = object
		}
	}
	return kept
}

type objectKey struct{ namespace, name string }

func keyOf(object cluster.Object) objectKey {
	return objectKey{object.Metadata().Namespace, object.Metadata().Name}
}
