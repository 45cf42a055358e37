package reconcile

import (
	"context"
	"time"
)

const (
	// patience is the longest that a comment waits for merge groups.
	patience = 3 * time.Second
	// One part in reserved of each hour's rate limit is kept for checks.
	reserved = 50
)

// giveWay comes before anything cosmetic. It lets the waiting merge groups go first,
// and postpones the caller until the rate limit resets if little of that is left.
func (r *Reconciler) giveWay(ctx context.Context, s site) (until time.Time, postponed bool) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if backlog, err := r.Queue.Backlog(ctx); err != nil || backlog.Groups == 0 {
			break
		}
	}
	for _, left := range r.GitHub.Headroom() {
		if left.Remaining >= left.Limit/reserved || !left.Reset.After(r.Now()) {
			continue
		}
		if ours, err := s.github.Installation(ctx); err == nil && ours.ID == left.Installation {
			return left.Reset, true
		}
	}
	return time.Time{}, false
}
