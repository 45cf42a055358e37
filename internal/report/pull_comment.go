package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
)

// Pull is what a pull request's comment tells.
type Pull struct {
	// Ruling is that of its merge group while it is queued, and otherwise of its head.
	Ruling         gate.Ruling
	Merged, Closed bool
	Attempts       []history.Attempt
	// Roll is the recording of its latest roll, if there is one.
	Roll history.Roll
	// Production is zero when the nodes cannot be read, or no longer matter to it.
	Production gate.NodeSummary
	// Main is the version that the default branch pins.
	Main string
	// Recovering is set while the recovery job has yet to succeed.
	Recovering bool
}

// Comment is a pull request's one comment. The ruling gets whatever room the history leaves, and at least half.
func (a Audience) Comment(p Pull) string {
	const room = MaxBytes - 1024 // for the marker and the footer
	if p.Ruling.Reason == gate.Fork {
		return a.ruling(p.Ruling, room)
	}
	var past string
	for _, part := range []string{a.progress(p.Roll), a.lastEviction(p), a.production(p), Section("Attempts", a.Attempts(p.Attempts, 0)), a.timeline(p.Roll)} {
		if longer := Blocks(past, part); len(longer) <= room/2 {
			past = longer
		}
	}
	var head string
	switch last := lastOf(p.Attempts); {
	case p.Merged && len(p.Attempts) > 0 && last.Outcome == history.Merged:
		head = fmt.Sprintf("%s **Merged on attempt %d**", Icon(policy.Ready), last.Number)
	case p.Merged:
		head = Icon(policy.Ready) + " **Merged**"
	case p.Closed:
		head = "**Closed without merging**"
	case p.Ruling.Reason == gate.NoRoll && slices.ContainsFunc(p.Attempts, history.Attempt.LostToRoll):
		head = Icon(policy.Note) + " **A roll cost this pull request its place in the merge queue**\n\nIts own change rolls no nodes."
	default:
		head = a.ruling(p.Ruling, room-len(past))
	}
	return Blocks(head, past, "<sub>draingate · `/drain-check help` lists the commands</sub>")
}

func lastOf[T any](items []T) (last T) {
	if len(items) > 0 {
		last = items[len(items)-1]
	}
	return last
}

func (a Audience) progress(roll history.Roll) string {
	if roll.Result != history.RollRunning && !roll.AfterMerge {
		return ""
	}
	return Section("Progress", a.Markdown(Progress(roll)))
}

// lastEviction explains the latest failed deploy, from its log and from the recorder.
func (a Audience) lastEviction(p Pull) string {
	for _, attempt := range slices.Backward(p.Attempts) {
		deploy, _ := attempt.Deploy()
		if !attempt.Evicted() || !deploy.Failed() || deploy.Diagnosis == nil {
			continue
		}
		body := a.Diagnosis(*deploy.Diagnosis)
		if roll := history.RollDuring([]history.Roll{p.Roll}, deploy); len(roll.Turns) > 0 {
			body = Blocks(body, a.Held(roll))
		}
		heading := fmt.Sprintf("Why the deploy of attempt %d failed", attempt.Number)
		if attempt.Number < lastOf(p.Attempts).Number {
			return Fold(heading, body)
		}
		return Section(heading, body)
	}
	if p.Roll.AfterMerge && p.Roll.Result == history.RollStalled {
		return Section("What held the roll", a.Held(p.Roll))
	}
	return ""
}

func (a Audience) timeline(roll history.Roll) string {
	if len(roll.Turns) == 0 {
		return ""
	}
	return Section("The latest roll, node by node", a.Timeline(roll))
}

// production says what runs now, once a roll may have changed it.
func (a Audience) production(p Pull) string {
	deployed := slices.ContainsFunc(p.Attempts, func(attempt history.Attempt) bool { return len(attempt.Runs(history.Deploy)) > 0 })
	if len(p.Production.Versions) == 0 || !deployed && len(p.Roll.Turns) == 0 {
		return ""
	}
	var facts, versions []policy.Text
	running := slices.Sorted(maps.Keys(p.Production.Versions))
	for _, version := range running {
		name := code(version)
		if version == "" {
			name = "no Talos version"
		}
		versions = append(versions, name+" on "+policy.Names(p.Production.Versions[version]))
	}
	last := lastOf(p.Attempts)
	switch {
	case len(running) > 1:
		facts = append(facts, "Mixed versions: "+policy.Join(versions, "; "))
	case running[0] != "":
		facts = append(facts, "Every node runs "+code(running[0]))
	}
	if deploy, _ := last.Deploy(); last.Evicted() && !p.Merged && p.Main != "" && last.To != p.Main && slices.Equal(running, []string{last.To}) {
		ahead := "Production is ahead of the default branch, which pins " + code(p.Main)
		if deploy.Succeeded() {
			ahead += ": the deploy finished, but this pull request had left the queue"
		}
		facts = append(facts, ahead)
	}
	if len(p.Production.Cordoned) > 0 {
		facts = append(facts, "Cordoned: "+policy.Names(p.Production.Cordoned))
	}
	if len(p.Production.NotReady) > 0 {
		facts = append(facts, "Not ready: "+policy.Names(p.Production.NotReady))
	}
	if p.Recovering {
		facts = append(facts, "Recovery is pending")
	}
	return Section("What production runs now", Bullets(each(facts, func(fact policy.Text) string { return a.Markdown(sentence(fact)) })))
}
