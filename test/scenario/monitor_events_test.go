package scenario

import (
	"testing"
	"time"

	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/test/fakegithub"
)

// stick has the first drain of a bump's deploy fail.
func (w *World) stick() *fakegithub.Pull {
	bump := w.Bump(To)
	deploy := w.Deploy(w.Enqueue(bump))
	deploy.Drain("worker-1")
	deploy.Stick("worker-1", time.Minute)
	w.AdvanceQueue()
	return bump
}

func TestAPublicRepositorySeesAnEventsReasonAndNotItsText(t *testing.T) {
	w := newWorld(t)
	w.Repo.SetPrivate(false)
	about, at := cluster.ObjectRef{Kind: "Pod", Namespace: "shop", Name: "web-0"}, w.Hub.Now().Add(time.Minute)
	w.Cluster.SetEvents(
		cluster.Event{About: about, Reason: "FailedMount", Message: "payroll is locked", Last: at},
		cluster.Event{About: about, Reason: "waiting for ledger-db", Last: at},
	)
	comment := verdictComment(t, w.stick())
	wantText(t, comment, "Event `FailedMount`", "own page")
	wantNoText(t, comment, "payroll", "ledger-db", "web-0")
}

func TestADrainIsRecordedWithoutTheRightToReadEvents(t *testing.T) {
	wantText(t, verdictComment(t, newWorld(t).stick()), "`shop/web-0` stayed", "could not be read (forbidden)")
}
