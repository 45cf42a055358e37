// Package k8s reads a cluster into snapshots: from a file (Decode), from the API
// server once (Client), or by watching it (Cache). It never writes to a cluster.
package k8s

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/version"

	"github.com/draingate/draingate/policy/cluster"
)

// lenient skips two checks that cost time in every field, including those that are dropped.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// errMalformed marks an object that does not have its kind's shape.
var errMalformed = errors.New("malformed")

// decodeObject is how every object enters draingate, whatever its source.
func decodeObject(kind *cluster.Kind, raw []byte) (cluster.Object, error) {
	options := sharing.Get().(*json.Options)
	defer sharing.Put(options)
	object := kind.New()
	err := checkValues(raw)
	if err == nil {
		err = json.Unmarshal(raw, object, *options)
	}
	if err != nil {
		var named struct {
			Metadata struct {
				Name      string `json:"name"`
				Namespace string `json:"namespace"`
			} `json:"metadata"`
		}
		_ = json.Unmarshal(raw, &named, lenient) // the name is a courtesy
		ref := path.Join(named.Metadata.Namespace, named.Metadata.Name)
		return nil, fmt.Errorf("%w %s %.300q: %s", errMalformed, kind.Name, ref, describe(err))
	}
	if trimmer, ok := object.(cluster.Trimmer); ok {
		trimmer.Trim()
	}
	return object, nil
}

// checkValues refuses an object whose three-byte values would each become a struct.
func checkValues(raw []byte) error {
	if len(raw) < 2*MaxObjectValues {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), lenient)
	for count := 0; count <= MaxObjectValues; {
		inside, read := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // the end, or a mistake that decoding reports
		}
		if isName := inside == '{' && read%2 == 0; !isName && token.Kind() != ']' {
			count++
		}
	}
	return errTooManyValues
}

// describe words a decoding error without Go's type names.
func describe(err error) string {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err.Error()
	}
	field := strings.ReplaceAll(strings.TrimPrefix(string(semantic.JSONPointer), "/"), "/", ".")
	if semantic.Err != nil {
		return fmt.Sprintf("%q: %.200s", field, semantic.Err)
	}
	return fmt.Sprintf("%q holds the wrong type of value", field)
}

// typeMeta is what an object says that it is.
type typeMeta struct{ apiVersion, kind string }

type groupKind struct{ group, kind string }

func isCustom(kind *cluster.Kind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
}

// isOlderThan reports whether the object is a custom resource in an earlier version, whose fields may mean something else.
func (t typeMeta) isOlderThan(kind *cluster.Kind) bool {
	own := path.Base(t.apiVersion)
	return isCustom(kind) && own != kind.Version && version.CompareKubeAwareVersionStrings(own, kind.Version) < 0
}

func (t typeMeta) groupKind() groupKind {
	group, _, grouped := strings.Cut(t.apiVersion, "/")
	if !grouped {
		group = ""
	}
	return groupKind{group, t.kind}
}

// typeOf reads no further into an object than it must: kubectl puts both fields first.
func typeOf(dec *jsontext.Decoder, raw []byte) (t typeMeta, err error) {
	dec.Reset(bytes.NewBuffer(raw), lenient)
	if start, err := dec.ReadToken(); err != nil || start.Kind() != '{' {
		return t, errors.New("an item of the list is not an object")
	}
	for err == nil && dec.PeekKind() == '"' && (t.apiVersion == "" || t.kind == "") {
		name, _ := dec.ReadToken() // raw is valid JSON
		switch name.String() {
		case "apiVersion":
			err = json.UnmarshalDecode(dec, &t.apiVersion)
		case "kind":
			err = json.UnmarshalDecode(dec, &t.kind)
		default:
			err = dec.SkipValue()
		}
	}
	if err != nil {
		return t, errors.New(describe(err))
	}
	return t, nil
}

// members calls read with the name of each member of the next object. Read consumes the value.
func members(dec *jsontext.Decoder, read func(name string) error) error {
	return within(dec, '{', '}', "an object", func() error {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		return read(name.String())
	})
}

// values calls use with each element of the next array, which is valid only during the call.
func values(dec *jsontext.Decoder, in *limitedReader, use func([]byte) error) error {
	return within(dec, '[', ']', "a list", func() error {
		raw, err := dec.ReadValue()
		if err != nil {
			return err
		}
		in.nextObject()
		return use(raw)
	})
}

func within(dec *jsontext.Decoder, opening, closing jsontext.Kind, what string, read func() error) error {
	start, err := dec.ReadToken()
	if err != nil || start.Kind() == 'n' {
		return err
	}
	if start.Kind() != opening {
		return fmt.Errorf("expected %s, as `kubectl get -o json` or `-o yaml` writes it", what)
	}
	for dec.PeekKind() != closing {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = dec.ReadToken()
	return err
}
