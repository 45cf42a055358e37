package largecluster

import (
	"context"
	"net/http"
	"path"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/test/testcluster"
)

// Load writes the cluster, statuses included, into a control plane that was started with APIOnly.
func (c Cluster) Load(ctx context.Context, into *testcluster.Cluster) error {
	// Namespaces come before what they hold, and owners before what they own.
	waveOf := map[string]int{"Namespace": -1, "ReplicaSet": 1, "Pod": 2}
	waves := map[int][]*unstructured.Unstructured{}
	custom := map[string]*cluster.Kind{}
	c.ManagedFields = false // the API server writes its own
	if err := c.generate(func(raw jsontext.Value) error {
		object := &unstructured.Unstructured{}
		err := object.UnmarshalJSON(raw)
		waves[waveOf[object.GetKind()]] = append(waves[waveOf[object.GetKind()]], object)
		if isCustom(object) {
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			custom[resource.Resource] = &cluster.Kind{Group: resource.Group, Version: resource.Version, Name: object.GetKind(), Resource: resource.Resource}
		}
		return err
	}); err != nil {
		return err
	}
	for _, kind := range custom {
		if err := into.Install(ctx, kind); err != nil {
			return err
		}
	}

	l := &loader{into: into}
	for wave := -1; wave <= 2; wave++ {
		writers, ctx := errgroup.WithContext(ctx)
		writers.SetLimit(8)
		for _, object := range waves[wave] {
			writers.Go(func() error { return l.create(ctx, object) })
		}
		if err := writers.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func isCustom(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().Group == "longhorn.io"
}

type loader struct {
	into *testcluster.Cluster
	// uids maps the made-up UIDs to those that the API server gave.
	uids sync.Map
}

func (l *loader) create(ctx context.Context, object *unstructured.Unstructured) error {
	owners := object.GetOwnerReferences()
	for i, owner := range owners {
		uid, _ := l.uids.Load(owner.UID)
		owners[i].UID = uid.(types.UID)
	}
	madeUp := object.GetUID()
	object.SetOwnerReferences(owners)
	object.SetUID("")
	object.SetResourceVersion("")
	body, err := object.MarshalJSON()
	if err != nil {
		return err
	}

	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	collection := testcluster.Path(resource, object.GetNamespace())
	answer, err := l.into.Send(ctx, http.MethodPost, collection, body)
	if err != nil {
		return err
	}
	var created unstructured.Unstructured
	if err := created.UnmarshalJSON(answer); err != nil {
		return err
	}
	l.uids.Store(madeUp, created.GetUID())
	if isCustom(object) {
		return nil
	}

	// Creation drops the status, except a node's, which it taints as not ready instead.
	target := path.Join(collection, object.GetName(), "status")
	if object.GetKind() == "Node" {
		target = path.Dir(target)
	}
	object.SetResourceVersion(created.GetResourceVersion())
	if body, err = object.MarshalJSON(); err == nil {
		_, err = l.into.Send(ctx, http.MethodPut, target, body)
	}
	return err
}
