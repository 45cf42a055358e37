package reconcile

import "context"

func (r *Reconciler) issue(context.Context, site, int) error      { return nil }
func (r *Reconciler) evidenceChanged(context.Context, site) error { return nil }
func (r *Reconciler) probed(context.Context, string) error        { return nil }
func (r *Reconciler) record(context.Context, string) error        { return nil }
