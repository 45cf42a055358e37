package reconcile

import (
	"slices"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/policy/gate"
	"github.com/draingate/draingate/policy/history"
)

// longestStay is the longest timeout that a merge queue can have.
const longestStay = 6 * time.Hour

// recall stands in for a timeline that GitHub does not serve, so that a failed drain still holds.
// A stay begins with a merge group, and lasts until it cannot merge any more. Why it ended is left unknown.
func (p *pullPass) recall(stored []history.Attempt, judged []groupRecord) gh.QueueHistory {
	var queued gh.QueueHistory
	for _, a := range stored {
		if queued.Events = append(queued.Events, gh.QueueEvent{At: a.Enqueued}); a.Outcome != history.Queued {
			queued.Events = append(queued.Events, gh.QueueEvent{At: a.Ended, Removed: true, Actor: a.By, Reason: gh.Removal(a.Reason)})
		}
	}
	if len(judged) == 0 {
		return queued
	}
	group := slices.MaxFunc(judged, func(a, b groupRecord) int { return a.Seen.Compare(b.Seen) })
	last := lastAttempt(stored)
	recorded := slices.ContainsFunc(last.Groups, func(g history.Group) bool { return g.Head == group.Head })
	if last.Outcome != history.Queued {
		if recorded || group.Seen.Before(last.Ended) {
			return queued
		}
		queued.Events = append(queued.Events, gh.QueueEvent{At: group.Seen})
	}
	deploy, _ := last.Deploy()
	switch {
	case !p.pull.Open: // the timeline ends the stay
	case p.newHead() && p.before.Head != "", group.Ruling.State == gate.Failure, recorded && deploy.Failed(), p.Now().Sub(group.Seen) > longestStay:
		queued.Events = append(queued.Events, gh.QueueEvent{At: p.Now(), Removed: true, Group: group.Head})
	default:
		queued.Entry = &gh.QueueEntry{Pull: p.pull.Number, Head: group.Head, Base: group.Parent}
	}
	return queued
}
