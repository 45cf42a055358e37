package gate

import (
	"slices"
	"time"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/history"
)

// NextPull decides a pull request's state, attempts, check and comment.
func NextPull(f Facts, was State) Outcome {
	s, asked := f.runCommands(f.Moved(was))
	out := Outcome{Recheck: f.Recheck, Follow: f.Cluster != nil}
	attempts := f.keepLedger(s, &out)

	// Failing a queued pull request's own check might eject it in the middle of its roll.
	leaveAlone := f.Queue.Queued && was.Head == s.Head
	if s.Open && (!leaveAlone || s.Ruling.State == "") {
		s = f.ruleOnHead(s)
	}
	if s.Open && !leaveAlone {
		out.Check = f.check(s, was, asked)
	}

	if group := f.groupSubject(); s.Group != "" && (asked || !f.Ledger.group(s.Group).Concluded()) {
		out.Wake = append(out.Wake, group)
	}
	if left := f.Ledger.group(was.Group); was.Group != s.Group && left.Ruling.State == Open {
		out.Wake = append(out.Wake, left.Subject)
	}
	out.WakeDeploys = asked || s.Ruling.Decision != was.Ruling.Decision
	out.WakeIssues = (s.Rolls || was.Rolls) && (s.Head != was.Head || s.Open != was.Open)
	out.Merged = f.mergedRoll(s, attempts)
	out.State = f.comment(s, attempts, asked, &out)
	return out
}

// Moved brings a pull request's or a branch's state up to date with its head, and with what that changes.
func (f Facts) Moved(was State) State {
	const rememberedPushes = 20
	s, newHead := was, was.Head != f.Head
	s.Subject, s.Open, s.MergeCommit = f.Subject, f.PR.Open, f.PR.MergeCommit
	s.Updated, s.Comments, s.Group = f.PR.Updated, f.PR.Comments, f.Queue.Group
	s.CommentsUnreadSincePush = was.CommentsUnreadSincePush || newHead
	// A closed one's commits may be gone, and then what was read while it was open stands.
	if s.Open || f.Change.Rolls() || newHead {
		s.Rolls, s.From, s.To = f.Change.Rolls(), f.Change.From, f.Change.Plan.Target
	}
	if newHead && was.Head != "" {
		s.Pushes = appendKeeping(was.Pushes, f.PR.Updated, rememberedPushes)
	}
	if s.Override != nil && f.override(s) == nil {
		s = s.withOverride(nil)
	}
	if s.Rolls && s.Open {
		s.Checklist = s.Checklist.Next(f.PR.Body, s.To, f.PR.EditedByBot)
	}
	if !s.Open {
		s.Ruling = Ruling{}
	}
	s.Rank = Rank(s.Rolls, f.PR.OntoDefault, f.PR.Fork)
	return s
}

// override is a pull request's, if nothing has been pushed since. Going back to a commit does not bring its override back.
func (f Facts) override(pull State) *history.Override {
	if o := pull.Override; o != nil && o.Head == f.PR.Head && !f.Queue.ForcePushed.After(o.At) {
		return o
	}
	return nil
}

func (s State) withOverride(next *history.Override) State {
	if s.Override != nil {
		s.EndedOverrides = append(slices.Clip(s.EndedOverrides), *s.Override)
	}
	s.Override = next
	return s
}

// UnapprovedFork reports whether the head comes from a fork, and no writer has asked about it.
func (f Facts) UnapprovedFork(s State) bool { return f.PR.Fork && s.ForkApproved != f.Head }

// ruleOnHead judges a pull request's or a branch's head commit.
func (f Facts) ruleOnHead(s State) State {
	switch {
	case !f.Change.Rolls():
		s.Ruling = f.noRoll(s.Override)
	case f.UnapprovedFork(s):
		s.Ruling = Ruling{Decision: Decide(Case{UnapprovedFork: true}), Why: f.Change.Why, Notices: f.Change.Notices}
	default:
		c, ruling := f.weigh(s.Override, s.Checklist.Unticked)
		ruling.Decision = Decide(c)
		if s.Ruling = ruling; ruling.Reason != Busy {
			s.OutOfService, s.Judgement = f.Cluster.Nodes.OutOfService(), f.judgement(ruling)
		}
	}
	return s.noteJudged()
}

// noteJudged remembers a commit whose check is about the cluster, should the repository become public.
func (s State) noteJudged() State {
	const remembered = 200
	if len(s.Ruling.Assessment.Nodes)+len(s.Ruling.Assessment.Findings) > 0 && !slices.Contains(s.Judged, s.Head) {
		s.Judged = appendKeeping(s.Judged, s.Head, remembered)
	}
	return s
}

func (f Facts) check(s, was State, asked bool) *Check {
	return &Check{
		Ruling: s.Ruling, Marks: f.marks(s.Ruling), Refresh: asked || f.Rerun, Rerun: f.Rerun, OnlyIfMissing: f.Queue.Queued,
		// The commonest case, a new commit that rolls nothing, needs no look at what check it has.
		First: s.Ruling.Reason == NoRoll && was.Head != s.Head && !slices.Contains(s.Judged, s.Head) &&
			!f.Queue.Queued && !f.PR.Updated.Before(f.Installed),
	}
}

// marks point at the policy file's mistakes, and at the lines by which a change that rolls nothing does harm.
func (f Facts) marks(ruling Ruling) []Mark {
	marks := slices.Clone(f.Change.Mistakes)
	for _, finding := range ruling.Assessment.Findings {
		if at := finding.Source; ruling.Reason == Harmful && at.File != "" {
			marks = append(marks, Mark{at.File, string(finding.Rule), at.Line, finding.Message + " " + finding.Remedy, ruling.State == Failure})
		}
	}
	return marks
}

// noRoll rules on a commit that rolls nothing. Neither a hold nor another roll is its business.
func (f Facts) noRoll(override *history.Override) Ruling {
	ruling := Ruling{Decision: Decision{Success, NoRoll}, Notices: f.Change.Notices}
	if harm := f.Change.Harm; harm.Verdict == policy.Risky || harm.Verdict == policy.Blocked {
		ruling.Decision = Decide(Case{Verdict: harm.Verdict, Strict: f.Rules.Strict, Override: override})
		if ruling.Assessment, ruling.Override = harm, override; ruling.Reason == Judged {
			ruling.Reason = Harmful
		}
	} else if len(f.Change.Mistakes) > 0 {
		ruling.Decision = Decision{Neutral, BadPolicy}
	}
	return ruling
}

// weigh gathers what bears on a roll. The caller decides, since a head, a group and a deploy differ.
func (f Facts) weigh(override *history.Override, unticked []policy.Text) (Case, Ruling) {
	cluster := f.Cluster
	ruling := Ruling{
		Why: f.Change.Why, Assessment: cluster.Assessment, Hold: cluster.Hold,
		Override: override, Unticked: unticked, Notices: f.Change.Notices,
	}
	// Whoever gave it did not know of this failure, and may have let it happen.
	if override != nil && cluster.Hold != nil && override.At.Before(cluster.Hold.Since) {
		override = nil
	}
	return Case{
		Verdict: cluster.Assessment.Verdict, Strict: f.Rules.Strict, Override: override, Hold: cluster.Hold,
		Unticked: f.Rules.ChecklistRequired && len(unticked) > 0, LastAttemptUnread: f.Ledger.Unread,
		OtherRoll: cluster.OtherRoll, NodesOutOfService: cluster.Recording || len(cluster.Nodes.OutOfService()) > 0,
	}, ruling
}

// judgement is what the ledger keeps of a ruling.
func (f Facts) judgement(ruling Ruling) *history.Judgement {
	const kept = 50 // findings come worst first
	j, plan := judgementOf(ruling, f.Now), f.Change.Plan
	j.Findings = ruling.Assessment.Findings[:min(len(ruling.Assessment.Findings), kept)]
	j.DrainTimeoutSeconds = int64(plan.DrainLimit().Seconds())
	j.QueueTimeoutSeconds = int64(plan.QueueTimeout.Value.Seconds())
	j.StorageWaitSeconds = int64(plan.StorageWait.Value.Seconds())
	return j
}

func judgementOf(ruling Ruling, at time.Time) *history.Judgement {
	j := &history.Judgement{
		At: at, Verdict: ruling.Assessment.Verdict,
		Passed: ruling.State.Passes(), Failed: ruling.State == Failure, Held: ruling.Reason == Held,
	}
	if ruling.Reason == Overridden {
		j.Override = ruling.Override
	}
	return j
}

// mergedRoll is a merged change that no deploy in the queue has rolled.
func (f Facts) mergedRoll(s State, attempts []history.Attempt) *history.MergedRoll {
	deployed := slices.ContainsFunc(attempts, func(a history.Attempt) bool {
		deploy, _ := a.Deploy()
		return a.Outcome == history.Merged && deploy.Succeeded()
	})
	if !f.PR.Merged || !f.PR.OntoDefault || !f.Change.Rolls() || deployed || f.PR.Closed.Before(f.Installed) {
		return nil
	}
	return &history.MergedRoll{Repository: f.Repository, Pull: f.Pull, Merged: f.PR.Closed, Plan: f.Change.Plan, Predicted: s.Judgement}
}

// appendKeeping returns a copy of items with one more, and without the oldest beyond a limit.
func appendKeeping[T any](items []T, item T, limit int) []T {
	return append(slices.Clone(items[max(len(items)+1-limit, 0):]), item)
}

// NextBranch decides the check on a branch that has no pull request, as if it had one into the default branch.
func NextBranch(f Facts, was State) Outcome {
	s := f.Moved(was)
	if s.PullState = (PullState{}); was.Head != s.Head {
		s.Seen = f.Now
	}
	if s.Open = s.Open && !s.Abandoned(f.Now); !s.Open {
		return Outcome{State: s}
	}
	s = f.ruleOnHead(s)
	return Outcome{State: s, Check: f.check(s, was, false), Follow: f.Cluster != nil, WakeDeploys: s.Ruling.Decision != was.Ruling.Decision}
}

// Abandoned reports whether a branch has stood still for so long that its check is no longer kept up to date.
func (s State) Abandoned(now time.Time) bool { return now.Sub(s.Seen) > 14*24*time.Hour }
