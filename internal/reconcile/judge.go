package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/internal/store"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
	"github.com/draingate/draingate/policy/readiness"
	"github.com/draingate/draingate/policy/recorder"
)

// past is a cluster's recent history, oldest first.
type past struct {
	// attempts are those in which a deploy ran.
	attempts []history.Attempt
	rolls    []history.Roll
}

func (r *Reconciler) past(ctx context.Context, cluster string) (p past, err error) {
	if p.attempts, err = r.Store.Attempts(ctx, store.Filter{Cluster: cluster, Deployed: true, Last: 50}); err != nil {
		return p, err
	}
	p.rolls, err = r.Store.Rolls(ctx, cluster, 20)
	return p, err
}

// rolling reports whether a roll or a recovery is running, other than a merge group's own.
func (p past) rolling(ownGroup string) bool {
	for _, a := range p.attempts {
		for _, group := range a.Groups {
			if a.Rolls && group.Head != ownGroup && slices.ContainsFunc(group.Runs, func(run history.Run) bool {
				return run.Role != "" && run.Running() && !run.Started.IsZero()
			}) {
				return true
			}
		}
	}
	return slices.ContainsFunc(p.rolls, func(roll history.Roll) bool { return roll.AfterMerge && roll.Result == history.RollRunning })
}

// snapshot is the cluster as the watches show it or, if asked or they have yet to start, as read anew.
func (r *Reconciler) snapshot(ctx context.Context, name string, fresh bool) *cluster.Snapshot {
	snapshot := r.Clusters[name].Snapshot()
	for _, list := range snapshot.Lists {
		fresh = fresh || list.Failure == cluster.NotSynced
	}
	if fresh {
		return r.Clusters[name].Fresh(ctx)
	}
	return snapshot
}

// Readiness judges a roll of every node of a cluster, under its repository's settings. It does not call GitHub.
func (r *Reconciler) Readiness(ctx context.Context, name string, snapshot *cluster.Snapshot) (policy.Assessment, error) {
	var pinned surveyRecord
	for _, s := range r.sites(name) {
		found, _, err := surveys.Get(ctx, r.Store, s.id())
		if err != nil {
			return policy.Assessment{}, err
		}
		if pinned.Plan.Target == "" && (pinned.Head == "" || found.Plan.Target != "") {
			pinned = found
		}
	}
	p, err := r.past(ctx, name)
	if err != nil {
		return policy.Assessment{}, err
	}
	pinned.Plan.Target = ""
	return readiness.Assess(policy.Inputs{
		Snapshot: snapshot, Plan: pinned.Plan, Exceptions: pinned.Exceptions, Findings: pinned.Findings,
		Experience: recorder.Experience(p.attempts, p.rolls),
	}), nil
}

// failure is a failed drain with what held it.
type failure struct {
	gate.FailedDrain
	blockers []gate.Blocker
}

var blockers = store.State[[]gate.Blocker]{Kind: "blockers"}

// failure returns the cluster's latest roll if that failed in a drain. The first
// look at a readable cluster after it fixes what the blockers' settings then were.
func (r *Reconciler) failure(ctx context.Context, name string, p past, snapshot *cluster.Snapshot) (*failure, error) {
	drain, failed := gate.LatestFailure(p.attempts, p.rolls, r.installed[name])
	if !failed {
		return nil, nil
	}
	id := fmt.Sprint(name, "@", drain.At.Unix())
	recorded, _, err := blockers.Get(ctx, r.Store, id)
	if err == nil && len(recorded) == 0 {
		if recorded = drain.Blockers(snapshot); len(recorded) > 0 && snapshot.Read(cluster.Pods.Kind) && snapshot.Read(cluster.Budgets.Kind) {
			recorded, err = blockers.Once(ctx, r.Store, id, recorded, r.Now())
		}
	}
	return &failure{drain, recorded}, err
}

// brief is all that bears on a rolling commit but the cluster itself.
type brief struct {
	site       site
	trunk      trunk
	roll       repo.Roll
	experience policy.Experience
	failure    *failure
	otherRoll  bool
	// recording is set while the recorder follows a roll, which may be between nodes.
	recording bool
	override  *history.Override
	unticked  []policy.Text
}

// brief gathers what is known of a roll onto a base branch. Group is its merge group's head, if it has one.
func (r *Reconciler) brief(ctx context.Context, s site, t trunk, roll repo.Roll, base, group string, snapshot *cluster.Snapshot) (brief, error) {
	if err := r.queueTimeout(ctx, s, base, &roll.Plan); err != nil {
		return brief{}, err
	}
	p, err := r.past(ctx, s.cluster)
	if err != nil {
		return brief{}, err
	}
	b := brief{site: s, trunk: t, roll: roll, otherRoll: p.rolling(group), experience: recorder.Experience(p.attempts, p.rolls)}
	b.recording = len(p.rolls) > 0 && p.rolls[len(p.rolls)-1].Result == history.RollRunning
	b.failure, err = r.failure(ctx, s.cluster, p, snapshot)
	return b, err
}

// queueTimeouts has each branch's as last read, so that a verdict neither waits for GitHub's rules nor wavers with them.
var queueTimeouts = store.State[time.Duration]{Kind: "queue-timeout"}

// queueTimeout puts GitHub's limit in a plan, in place of the policy file's.
func (r *Reconciler) queueTimeout(ctx context.Context, s site, branch string, plan *policy.Plan) error {
	timeout, _, err := queueTimeouts.Get(ctx, r.Store, s.id()+branch)
	if err != nil {
		return err
	}
	if rule, unread := s.github.QueueRule(ctx, branch); optional(unread) != nil {
		r.Log.WarnContext(ctx, "cannot read the merge queue's timeout", "error", unread)
	} else if rule.Timeout != timeout {
		timeout, err = rule.Timeout, queueTimeouts.Put(ctx, r.Store, s.id()+branch, rule.Timeout, r.Now())
	}
	if timeout > 0 {
		plan.QueueTimeout = policy.Setting{Value: timeout, Set: true, Source: policy.Source{Key: "the merge queue's status check timeout"}}
	}
	return err
}

// weigh assesses the roll against a snapshot. The caller makes the decision, since a head's and a group's differ.
func (b brief) weigh(snapshot *cluster.Snapshot) (gate.Case, gate.Ruling) {
	rules, in := b.trunk.Policy, b.roll.Inputs(snapshot)
	in.Experience = b.experience
	ruling := gate.Ruling{
		Why: b.roll.Reasons, Assessment: readiness.Assess(in),
		Override: b.override, Unticked: b.unticked, Notices: slices.Clone(b.trunk.notices),
	}
	c := gate.Case{
		Verdict: ruling.Assessment.Verdict, Strict: rules.Strict, Override: b.override,
		Unticked:  rules.Checklist.Required && len(b.unticked) > 0,
		OtherRoll: b.otherRoll, NodesOutOfService: b.recording || len(gate.Survey(snapshot).OutOfService()) > 0,
	}
	if f := b.failure; f != nil {
		now := gate.Now{Snapshot: snapshot, Plan: b.roll.Plan, Assessment: ruling.Assessment, Strict: rules.Strict}
		ours := strings.EqualFold(f.Repository, b.site.name)
		if ours {
			now.RecoveryJob = rules.Deploy.RecoveryJob
		}
		c.Hold = f.Hold(f.blockers, now)
		if ruling.Hold = c.Hold; !ours {
			c.Hold.Pull = 0 // another repository's business
		}
		// Whoever gave it did not know of this failure, and may have let it happen.
		if b.override != nil && b.override.At.Before(f.At) {
			c.Override = nil
		}
	}
	return c, ruling
}

// judgement is what the ledger keeps of a ruling.
func (b brief) judgement(ruling gate.Ruling, at time.Time) *history.Judgement {
	const kept = 50 // findings come worst first
	j := judgementOf(ruling, at)
	j.Findings = ruling.Assessment.Findings[:min(len(ruling.Assessment.Findings), kept)]
	j.DrainTimeoutSeconds = int64(b.roll.Plan.DrainLimit().Seconds())
	j.QueueTimeoutSeconds = int64(b.roll.Plan.QueueTimeout.Value.Seconds())
	j.StorageWaitSeconds = int64(b.roll.Plan.StorageWait.Value.Seconds())
	return j
}

func judgementOf(ruling gate.Ruling, at time.Time) *history.Judgement {
	j := &history.Judgement{
		At: at, Verdict: ruling.Assessment.Verdict,
		Passed: ruling.State.Passes(), Failed: ruling.State == gate.Failure, Held: ruling.Reason == gate.Held,
	}
	if ruling.Reason == gate.Overridden {
		j.Override = ruling.Override
	}
	return j
}
