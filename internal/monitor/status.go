package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/draingate/draingate/internal/queue"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
	"github.com/draingate/draingate/policy/readiness"
)

// Status is what the check of a bump would say now, with no pull request asking. The page, probes and metrics show it.
type Status struct {
	Answer
	Ruling gate.Ruling
	Strict bool
}

// NextRoll is the question about a roll of every node, under the default branch's settings as last read.
func (m *Monitor) NextRoll(ctx context.Context) (q Question, notices []policy.Text, err error) {
	var unread []policy.Finding
	for _, repository := range m.Cluster.Repositories {
		branch, rules, err := m.defaultBranch(ctx, repository.Name)
		switch {
		case err != nil:
			return q, nil, err
		case branch.Head == "":
			unread = append(unread, readiness.RepositoryUnread(repository.Name, branch.Problem))
			continue
		case branch.Problem != "":
			notices = append(notices, readiness.SettingsOutdated(repository.Name, branch.Problem, branch.ReadAt))
		}
		if q.Plan.Target == "" && (q.Repository == "" || branch.Plan.Target != "") {
			q = Question{Repository: repository.Name, Policy: rules, Plan: branch.Plan, Findings: branch.Findings}
		}
	}
	if q.Plan.Target == "" { // or else the pin is known, and so is its roller
		q.Findings = slices.Concat(q.Findings, unread)
	}
	q.Plan.Target = ""
	return q, notices, nil
}

// cachedStatus keeps a huge, busy cluster from being simulated again for every request.
type cachedStatus struct {
	sync.Mutex
	Status
	until time.Time
}

// Status goes by the watches, even before they have started.
func (m *Monitor) Status(ctx context.Context) (Status, error) {
	m.status.Lock()
	defer m.status.Unlock()
	began := m.Now()
	if began.Before(m.status.until) {
		return m.status.Status, nil
	}
	status, err := m.statusBy(ctx, func(ctx context.Context, q Question) (Answer, error) { return m.answer(ctx, q, m.watched()) })
	if err == nil {
		m.status.Status, m.status.until = status, began.Add(10*m.Now().Sub(began))
	}
	return status, err
}

func (m *Monitor) statusBy(ctx context.Context, ask func(context.Context, Question) (Answer, error)) (Status, error) {
	q, notices, err := m.NextRoll(ctx)
	if err != nil {
		return Status{}, err
	}
	a, err := ask(ctx, q)
	decision := gate.Decide(gate.Case{
		Verdict: a.Assessment.Verdict, Strict: q.Policy.Strict, Hold: a.Hold, OtherRoll: gate.RollRunning(a.Attempts, a.Rolls, ""),
		NodesOutOfService: a.Snapshot != nil && (a.Recording() || len(gate.SummarizeNodes(a.Snapshot).OutOfService()) > 0),
	})
	return Status{a, gate.Ruling{Decision: decision, Assessment: a.Assessment, Hold: a.Hold, Notices: notices}, q.Policy.Strict}, err
}

// Probe adds the status to the cluster's history. Telling people is other work, so that retrying that adds no probe.
func (m *Monitor) Probe(ctx context.Context) error {
	const keptFindings = 20 // they come worst first
	status, err := m.statusBy(ctx, m.Ask)
	if err != nil {
		return err
	}
	findings := slices.DeleteFunc(slices.Clone(status.Assessment.Findings), func(f policy.Finding) bool { return f.Severity == policy.Note })
	if err := m.Store.PutProbe(ctx, history.Probe{
		Cluster: m.Cluster.Name, At: m.Now(), Verdict: status.Assessment.Verdict, Findings: findings[:min(len(findings), keptFindings)],
		Strict: status.Strict, Held: status.Hold.Stands(), Rolling: status.Recording() || gate.RollRunning(status.Attempts, status.Rolls, ""),
	}); err != nil {
		return err
	}
	var alerts []queue.Key
	for _, repository := range m.Cluster.Repositories {
		alerts = append(alerts, queue.Key{Kind: queue.Issue, Repository: repository.Name})
	}
	if err := m.Queue.Add(ctx, alerts...); err != nil {
		return err
	}
	return m.HistoryChanged(ctx)
}
