package reconcile

import (
	"context"

	"github.com/draingate/draingate/internal/queue"
)

// rerun answers the check's re-run button, by marking the commit for its pull request or group to judge afresh.
func (r *Reconciler) rerun(ctx context.Context, s site, key queue.Key) error {
	_, isGroup, err := groups.Get(ctx, r.Store, s.commit(key.Number, key.Head))
	if err != nil {
		return err
	}
	var keys []queue.Key
	if isGroup && key.Branch != "" {
		key.Kind = queue.Group
		keys = append(keys, key)
	}
	filed, err := claims.List(ctx, r.Store, s.claimsOn(key.Head))
	if err != nil {
		return err
	}
	for _, c := range filed {
		keys = append(keys, s.key(queue.Pull, c.Pull))
	}
	for _, woken := range keys {
		if err := reruns.Put(ctx, r.Store, s.commit(woken.Number, key.Head), true, r.Now()); err != nil {
			return err
		}
	}
	return r.Queue.Add(ctx, keys...)
}
