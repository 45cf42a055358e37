package k8s

import (
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"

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
