package monitor

import (
	"context"
	"slices"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/tracking"
)

// Issues has what is known of each issue on which a command was given. Its names are a RepoID and the number.
var Issues = store.State[tracking.Issue]{Kind: "issue"}

// HistoryChanged follows a change in the cluster's attempts or rolls. It records a failed drain's blockers while
// they are as it left them, and wakes the rolling pull requests, other than those excepted, and the tracked issues.
func (m *Monitor) HistoryChanged(ctx context.Context, except ...queue.Key) error {
	failure, failed, err := m.LatestFailure(ctx)
	if err != nil {
		return err
	}
	if failed {
		if _, err := m.blockers(ctx, failure, m.Source.Snapshot()); err != nil {
			return err
		}
	}
	pulls, err := m.OpenPulls(ctx)
	if err != nil {
		return err
	}
	var keys []queue.Key
	for _, pull := range pulls {
		key := queue.Key{Kind: queue.Pull, Repository: pull.Repository, Number: pull.Pull}
		if pull.Rolls && !slices.ContainsFunc(except, func(k queue.Key) bool { return k.String() == key.String() }) {
			keys = append(keys, key)
		}
	}
	if err := m.Queue.Add(ctx, keys...); err != nil {
		return err
	}
	return m.WakeIssues(ctx)
}

// OpenPull is an open pull request as its last pass left it.
type OpenPull struct {
	Repository string
	gate.State
}

// OpenPulls lists those of the repositories that deploy to the cluster.
func (m *Monitor) OpenPulls(ctx context.Context) ([]OpenPull, error) {
	var pulls []OpenPull
	for _, repository := range m.Cluster.Repositories {
		states, err := m.Store.States(ctx, store.Of{Repository: repository.Name, Kind: gate.PullKind, Open: true})
		if err != nil {
			return nil, err
		}
		for _, state := range states {
			pulls = append(pulls, OpenPull{repository.Name, state})
		}
	}
	return pulls, nil
}

// WakeIssues has the evidence on the tracked issues brought up to date.
func (m *Monitor) WakeIssues(ctx context.Context) error {
	var keys []queue.Key
	for _, repository := range m.Cluster.Repositories {
		numbers, _, err := m.TrackedIssues(ctx, repository.Name)
		if err != nil {
			return err
		}
		for _, number := range numbers {
			keys = append(keys, queue.Key{Kind: queue.Issue, Repository: repository.Name, Number: number})
		}
	}
	return m.Queue.Add(ctx, keys...)
}

// TrackedIssues lists a repository's, with the policy file as last read.
func (m *Monitor) TrackedIssues(ctx context.Context, repository string) ([]int, config.Policy, error) {
	_, rules, err := m.defaultBranch(ctx, repository)
	if err != nil {
		return nil, rules, err
	}
	issues, err := Issues.List(ctx, m.Store, store.RepoID(repository))
	return tracking.Tracked(issues, rules.Evidence.Issue), rules, err
}

func (m *Monitor) defaultBranch(ctx context.Context, repository string) (store.DefaultBranch, config.Policy, error) {
	branch, _, err := store.Branches.Get(ctx, m.Store, store.RepoID(repository))
	rules, _ := config.ParsePolicy(branch.Policy) // the defaults, should a later release refuse it
	return branch, rules, err
}
