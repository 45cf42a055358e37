package scenario

import (
	"testing"

	"github.com/draingate/draingate/test/fakegithub"
)

func TestASecondPullRequestCannotPassABlockedCommit(t *testing.T) {
	w := newWorld(t)
	w.Cluster.Require(3)
	bump := w.Bump(To)
	wantNoWrites(t, w, func() { bump.Twin(true, bump.Branch()) }) // onto its own branch, it rolls nothing
	wantNoWrites(t, w, func() { bump.Twin(true, fakegithub.Main) })
	twin := bump.Twin(false, fakegithub.Main)
	w.Settle()
	wantText(t, verdictComment(t, twin), "Blocked")
	wantNoWrites(t, w, w.Sweep)
	wantCheck(t, bump.Check(), "failure")

	w.say(bump, "/drain-check override tested")
	wantCheck(t, bump.Check(), "success")
	bump.Close()
	w.Settle()
	wantCheck(t, twin.Check(), "failure")
}

func TestAPassFromASideBranchDoesNotCarryOver(t *testing.T) {
	w := newWorld(t)
	w.Cluster.Require(3)
	bump := w.Bump(To)
	side := bump.Twin(true, bump.Branch())
	bump.Close()
	w.Settle()
	wantCheck(t, side.Check(), "success", "No nodes roll")

	fork := bump.Twin(true, fakegithub.Main)
	w.Settle()
	wantCheck(t, fork.Check(), "in_progress", "from a fork")
	fork.Close()
	w.Settle()
	wantCheck(t, side.Check(), "success")

	side.Retarget(fakegithub.Main)
	w.Settle()
	wantCheck(t, side.Check(), "in_progress", "from a fork")
}
