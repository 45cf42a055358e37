package report

import (
	"cmp"
	"fmt"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/gate"
)

const overrideCommand = "`/drain-check override <reason>`"

// Check words a ruling as a check's title and summary.
func (a Audience) Check(r gate.Ruling) (title, summary string) {
	const longestTitle = 255
	return Clip(a.onGitHub().Plain(rulingHeadline(r)), longestTitle), a.ruling(r, MaxBytes)
}

func rulingHeadline(r gate.Ruling) policy.Text {
	switch r.Reason {
	case gate.NoRoll:
		return "No nodes roll"
	case gate.BadPolicy:
		return "No nodes roll, but the policy file has mistakes"
	case gate.Fork:
		return "Waiting for a writer to comment `/drain-check`"
	case gate.Overridden:
		return policy.Say("Overridden by `%s`", policy.Quote(r.Override.By))
	case gate.Held:
		return "Held: the last roll failed in a drain"
	case gate.Unticked:
		return policy.Say("The checklist has %s", policy.Count(len(r.Unticked), "unticked item"))
	case gate.Busy:
		return "Wait: an earlier roll has not ended"
	case gate.Rolling:
		return "Rolling: this check concludes with the deploy"
	case gate.Deployed:
		if r.State.Passes() {
			return "The deploy succeeded"
		}
		return "The deploy failed"
	}
	return Headline(r.Assessment)
}

func rulingIcon(r gate.Ruling) string {
	if r.Reason == gate.Judged {
		return Icon(r.Assessment.Verdict)
	}
	return Icon(map[gate.CheckState]policy.Verdict{
		gate.Success: policy.Ready, gate.Neutral: policy.Risky, gate.Open: policy.Wait, gate.Failure: policy.Blocked,
	}[r.State])
}

// ruling is the verdict first, then what lies behind it, in at most limit bytes.
func (a Audience) ruling(r gate.Ruling, limit int) string {
	var why, ahead string
	if len(r.Why) > 0 {
		why = "This rolls nodes: " + joinSome("; ", firstOf(r.Why, 5, a.Markdown)...) + "."
	}
	if r.Ahead != 0 {
		ahead = fmt.Sprintf("This group adds no roll of its own. It would deploy #%d, which is ahead of it, so it takes that verdict.", r.Ahead)
	}
	// A healthy roll is one green line, with the reason for the roll among its details.
	if r.Reason == gate.Judged && r.Assessment.Verdict <= policy.Ready {
		why = ""
	}
	head := Clip(Blocks(
		rulingIcon(r)+" **"+a.Markdown(rulingHeadline(r))+"**",
		ahead, why, a.explanation(r), a.hold(r),
		Section("Unticked in the description", Bullets(firstOf(r.Unticked, 20, a.Markdown))),
		Blocks(firstOf(r.Notices, 12, func(notice policy.Text) string { return "> " + a.Markdown(sentence(notice)) })...),
	), limit/2)
	room := limit - len(head) - len("\n\n")

	switch r.Reason {
	case gate.NoRoll, gate.BadPolicy, gate.Fork, gate.Busy, gate.Rolling, gate.Deployed:
		return head
	case gate.Judged:
		return Blocks(head, a.AssessmentBody(r.Assessment, room))
	}
	return Blocks(head, a.Assessment(r.Assessment, room))
}

func (a Audience) explanation(r gate.Ruling) string {
	switch r.Reason {
	case gate.NoRoll:
		return "Nothing in this change drains or restarts a node."
	case gate.Fork:
		return "It comes from a fork, so nothing about the cluster is shown until someone with write access comments `/drain-check`. Each new commit needs that again."
	case gate.Overridden:
		return fmt.Sprintf("%s let commit %s through on %s: %s", a.Code(r.Override.By), a.Code(shortSHA(r.Override.Head)), When(r.Override.At), a.Quote(r.Override.Reason))
	case gate.Unticked:
		return "The policy file requires every box in the description to be ticked."
	case gate.Busy:
		return "A verdict now would only describe that roll. This check is judged again when it ends."
	case gate.Rolling:
		return "The roll began while this check was open, and a roll is not failed for its own cordons."
	case gate.Deployed:
		return "This check was still open when the deploy ended, so it has the deploy's result."
	case gate.Judged:
		if r.State == gate.Failure && r.Assessment.Verdict == policy.Risky {
			return "The policy file sets `strict`, so a risk fails the check."
		}
	}
	return ""
}

func (a Audience) hold(r gate.Ruling) string {
	if r.Reason != gate.Held {
		return ""
	}
	var rows [][]string
	for _, c := range r.Hold.Conditions[:min(len(r.Hold.Conditions), 20)] {
		met := Icon(policy.Blocked) + " not met"
		if c.Met {
			met = Icon(policy.Ready) + " met"
		}
		rows = append(rows, []string{a.Markdown(sentence(c.Wanted)), met, a.Markdown(sentence(c.State))})
	}
	var where, spent string
	if r.Hold.Node != "" {
		where = " of " + a.Markdown(policy.Name(r.Hold.Node))
	}
	if r.Override != nil {
		spent = " The override by " + a.Code(r.Override.By) + " is from before that failure, so it does not count."
	}
	lift := "The hold lifts by itself once all are met. A writer can lift it now with " + overrideCommand + "."
	if r.Hold.Unexplained {
		lift = "With the cause unexplained, only a writer's " + overrideCommand + " lifts the hold."
	}
	// A pull request of another repository on the same cluster is not this one's to know of.
	whose := "A roll of this cluster"
	if r.Hold.Pull != 0 {
		whose = fmt.Sprintf("The roll of #%d", r.Hold.Pull)
	}
	return Blocks(
		fmt.Sprintf("%s failed in the drain%s on %s. Trying again unchanged would repeat that.", whose, where, When(r.Hold.Since)),
		Table([]string{"Condition", "State", "Now"}, rows),
		lift+spent,
	)
}

func shortSHA(sha string) string { return sha[:min(len(sha), 7)] }

// Help answers "/drain-check help", or a command that was not understood.
func Help(problem string) string {
	return Blocks(cmp.Or(problem, "Anyone with write access can use these, each at the start of a line."), Table([]string{"Command", "On", "What it does"}, [][]string{
		{"`/drain-check`", "a pull request", "Reads the cluster afresh and updates the check. A fork's commit waits for this."},
		{overrideCommand, "a pull request", "Passes the current commit and its merge group, whatever the verdict or hold, and records who and why."},
		{"`/drain-check history`", "a pull request", "Lists its stays in the merge queue, and the cluster's other recent ones."},
		{"`/drain-check track`", "an issue", "Keeps a comment there with the evidence for its acceptance criteria."},
		{"`/drain-check`", "an issue", "Refreshes that comment."},
		{"`/drain-check untrack`", "an issue", "Stops keeping it."},
		{"`/drain-check help`", "either", "Shows this table."},
	}))
}
