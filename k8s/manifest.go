package k8s

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/draingate/draingate/policy/cluster"
)

// DecodeManifest reads an object that is yet to be applied, so without what only the API server and controllers set.
func DecodeManifest(kind *cluster.Kind, raw []byte) (cluster.Object, error) {
	strip := `{"status":null,"metadata":{"uid":null,"resourceVersion":null,"generation":null,"creationTimestamp":null}}`
	if kind == cluster.Nodes.Kind { // a new node is all status
		strip = `{}`
	}
	raw, err := jsonpatch.MergePatch(raw, []byte(strip))
	if err != nil {
		return nil, err
	}
	object, err := decodeObject(kind, raw)
	if err == nil && object.Metadata().Name == "" {
		return nil, fmt.Errorf("%w %s: it has no metadata.name", errMalformed, kind.Name)
	}
	return object, err
}

// CheckKeys refuses a key in a built-in object's spec that kubectl would refuse, since draingate's own types drop it in silence.
func CheckKeys(kind *cluster.Kind, raw []byte) error {
	api := apiTypeOf(kind)
	var object struct {
		Spec jsontext.Value `json:"spec"`
	}
	if api == nil || json.Unmarshal(raw, &object) != nil {
		return nil //nolint:nilerr // decoding reports that
	}
	spec, _ := api.FieldByName("Spec") // every kind that is read has one
	err := json.Unmarshal(object.Spec, reflect.New(spec.Type).Interface(), saneQuantities, json.RejectUnknownMembers(true))
	if mistake, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("%.200q is not a field of this kind", "spec"+strings.ReplaceAll(string(mistake.JSONPointer), "/", "."))
	}
	return nil
}
