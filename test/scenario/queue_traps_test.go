package scenario

import (
	"testing"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/policy/history"
	"github.com/draingate/draingate/test/fakegithub"
)

func TestAnEntryWithNoGroupYetIsQueuedAllTheSame(t *testing.T) {
	w := newWorld(t)
	w.Repo.LimitBuilds(1)
	ahead, bump := w.unrelated("notes.md"), w.Bump(To)
	first := w.Enqueue(ahead)
	if w.Enqueue(bump) != nil {
		t.Fatal("the second entry was built")
	}
	w.Cluster.Require(3)
	w.Sweep()
	wantOutcomes(t, w, bump, history.Queued)
	wantCheck(t, bump.Check(), "success")

	w.Repo.Report(first.Head, DeployJob, gh.Success)
	w.AdvanceQueue()
	wantCheck(t, bump.Group().Check(), "failure", "shop/web-budget")
}

func TestARemovalJustBeforeTheMergeIsNoEviction(t *testing.T) {
	w := newWorld(t)
	bump := w.Bump(To)
	deploy := w.Deploy(w.Enqueue(bump))
	for _, node := range Workers {
		deploy.Upgrade(node, To, time.Minute)
	}
	deploy.Succeed()
	w.Repo.AdvanceQueueSlowly(func() {
		w.Wait(time.Second)
		wantOutcomes(t, w, bump, history.Merged)
		wantCheck(t, bump.Check(), "success")
	})
	w.Settle()
	wantOutcomes(t, w, bump, history.Merged)
	wantText(t, verdictComment(t, bump), "Merged")
}

func TestABlockedRollCannotRideOnTheEntryBehindIt(t *testing.T) {
	w := newWorld(t)
	w.Repo.UseHeadGreen()
	bump, behind := w.Bump(To), w.unrelated("notes.md")
	w.Repo.Report(bump.Head(), DeployJob, gh.Skipped)
	w.check(bump.Enqueue())
	w.Cluster.Require(3)
	w.Repo.Report(w.Enqueue(behind).Head, DeployJob, gh.Success)
	w.AdvanceQueue()
	if bump.Merged() {
		t.Fatal("the blocked roll merged")
	}
	wantCheck(t, behind.Group().Check(), "success")
}

func TestAGroupDoesNotWaitForEverOnTheOneAhead(t *testing.T) {
	w := newWorld(t)
	ahead, bump, behind := w.unrelated("notes.md"), w.Bump(To), w.unrelated("more.md")
	w.Stop()
	first, second, third := w.Enqueue(ahead), w.Enqueue(bump), w.Enqueue(behind)
	w.refuse(fakegithub.ServerError, "main..."+first.Head, "main..."+second.Head)
	w.Launch()
	w.Until("the last group is judged by itself", func() bool {
		w.Hub.Advance(time.Second)
		return third.Check().State() == "success"
	})
	w.refuse(fakegithub.ServerError, "main..."+first.Head)
	w.Until("the roll is judged", func() bool { return second.Check().State() == "success" })
}

func TestALinterIsNoDeploy(t *testing.T) {
	w := unstarted(t, Options{Files: Files{PinFile: Pin(From)}}).Start()
	bump := w.Bump(To)
	w.Repo.Report(bump.Head(), DeployJob, gh.Skipped)
	w.check(bump.Enqueue())
	w.Cluster.Cordon("worker-1", true)
	w.Cluster.Require(3)
	bump.Group().Run("lint").Job("lint").Start().Finish(gh.Success, "")
	w.Settle()
	wantCheck(t, bump.Group().Check(), "failure", "shop/web-budget")
}
