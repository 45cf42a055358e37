package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
	probing "github.com/draingate/draingate/policy/watch"
)

// alerts has the issue on which each repository was told that its cluster is not ready, until it recovers.
var alerts = store.State[int]{Kind: "alert"}

// probed adds a probe to a cluster's history. Telling people is other work, so that retrying that adds no probe.
func (r *Reconciler) probed(ctx context.Context, name string) error {
	const keptFindings = 20 // they come worst first
	assessment, err := r.Readiness(ctx, name, r.snapshot(ctx, name, false))
	if err != nil {
		return err
	}
	p, err := r.past(ctx, name)
	if err != nil {
		return err
	}
	findings := slices.DeleteFunc(assessment.Findings, func(f policy.Finding) bool { return f.Severity == policy.Note })
	if err := r.Store.PutProbe(ctx, history.Probe{
		Cluster: name, At: r.Now(), Verdict: assessment.Verdict, Findings: findings[:min(len(findings), keptFindings)],
		Rolling: p.rolling("") || len(p.rolls) > 0 && p.rolls[len(p.rolls)-1].Result == history.RollRunning,
	}); err != nil {
		return err
	}
	var errs []error
	for _, s := range r.sites(name) {
		errs = append(errs, r.Queue.Add(ctx, s.key(queue.Issue, 0)), r.evidenceChanged(ctx, s))
	}
	return errors.Join(errs...)
}

// alert says once that the cluster stays not ready, and once that it has recovered. It calls GitHub only then.
func (r *Reconciler) alert(ctx context.Context, s site) error {
	const duringRolls = 200 // room for probes that count for nothing
	rules, err := r.storedPolicy(ctx, s)
	if err != nil {
		return err
	}
	issue, alerted, err := alerts.Get(ctx, r.Store, s.id())
	if err != nil || !alerted && !rules.Alerts.Enabled {
		return err
	}
	probes, err := r.Store.Probes(ctx, s.cluster, rules.Alerts.After+duringRolls)
	if err != nil {
		return err
	}
	switch news, run := probing.Read(probes, rules.Alerts.After, alerted); news {
	case probing.NotReady:
		if issue, err = r.raise(ctx, s, rules, run); err != nil {
			return r.unlessRefused(ctx, err)
		}
		return alerts.Put(ctx, r.Store, s.id(), issue, r.Now())
	case probing.Recovered:
		_, err := s.github.PublishComment(ctx, issue, gh.Draft{Key: alertKey(run), Body: report.Recovered(run), CreateOnly: true})
		if err == nil {
			err = s.github.CloseOwnIssue(ctx, issue)
		}
		if err := r.unlessRefused(ctx, err); err != nil {
			return err
		}
		return alerts.Delete(ctx, r.Store, s.id())
	default:
		return nil
	}
}

func alertKey(run []history.Probe) string { return fmt.Sprint("alert-", run[0].At.UnixMilli()) }

// raise tells the first tracking issue that is open, or else opens an issue, and returns which.
func (r *Reconciler) raise(ctx context.Context, s site, rules config.Policy, run []history.Probe) (int, error) {
	repository, err := s.github.Repository(ctx)
	if err != nil {
		return 0, err
	}
	body := r.audience(s, repository).NotReady(run)
	tracked, err := r.trackedIssues(ctx, s, rules)
	if err != nil {
		return 0, err
	}
	for _, number := range tracked {
		issue, err := s.github.Issue(ctx, number)
		if err == nil && issue.Open && !issue.IsPull {
			if _, err = s.github.PublishComment(ctx, number, gh.Draft{Key: alertKey(run), Body: body, CreateOnly: true}); err == nil {
				return number, nil
			}
		}
		if err := r.unlessRefused(ctx, err); err != nil {
			return 0, err
		}
	}
	own, err := s.github.OwnIssue(ctx, "alert", "The cluster is not ready for its next roll", body)
	return own.Number, err
}
