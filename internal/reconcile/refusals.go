package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/draingate/draingate/internal/gh"
)

// optional forgives a read that this GitHub or the App's rights do not allow, where there is a way on without it.
func optional(err error) error {
	if gh.Unavailable(err) {
		return nil
	}
	return err
}

// unlessRefused lets a pass go on past a locked conversation or a deleted comment, which no retry would mend.
func (r *Reconciler) unlessRefused(ctx context.Context, err error) error {
	if gh.Unavailable(err) || errors.Is(err, gh.ErrGone) {
		r.Log.WarnContext(ctx, "GitHub refused a write", "error", err)
		return nil
	}
	return err
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
