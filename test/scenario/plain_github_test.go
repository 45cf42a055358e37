package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/policy/history"
	"github.com/draingate/draingate/test/fakegithub"
)

// refuse strikes every call whose method and path hold one of the parts.
func (w *World) refuse(fault fakegithub.Fault, parts ...string) {
	w.Hub.Inject(func(call fakegithub.Call) fakegithub.Fault {
		for _, part := range parts {
			if strings.Contains(call.String(), part) {
				return fault
			}
		}
		return fakegithub.NoFault
	})
}

var enriching = []string{
	"/graphql", "/git/trees/", "/git/ref/", "/rules/", "/branches/", "/actions/", "/releases", "/status?", "/commits?", "/pulls?", "/issues/comments?", "/reactions",
}

// basics is what must work on any GitHub.
func basics(t *testing.T, w *World) {
	t.Helper()
	w.Start()
	w.Cluster.Require(3)
	bump, docs := w.Bump(To), w.unrelated("notes.yaml")
	wantCheck(t, bump.Check(), "failure", "shop/web-budget")
	wantText(t, verdictComment(t, bump), "Blocked")
	wantCheck(t, docs.Check(), "success", "No nodes roll")
	wantCheck(t, w.Enqueue(docs).Check(), "success", "No nodes roll")
	docs.Dequeue()
	wantSilence(t, docs)

	w.Cluster.Require(2)
	w.say(bump, "/drain-check help")
	wantText(t, lastReply(t, bump), "/drain-check history")
	wantCheck(t, bump.Check(), "success", "Ready")
	wantCheck(t, w.Enqueue(bump).Check(), "success", "Ready")
	w.Cluster.Cordon("worker-1", true)
	w.Cluster.Require(3)
	w.Settle()
	wantCheck(t, bump.Check(), "success")
	wantNoWrites(t, w, w.Sweep)
	wantCheck(t, w.Enqueue(docs).Check(), "success", "#1, which is ahead")
	bump.Close()
	w.Settle()
	wantText(t, verdictComment(t, bump), "Closed")
}

func TestTheGateWorksWithoutTheReadsThatOnlyEnrichIt(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fakegithub.Fault{"missing": fakegithub.NotFound, "unsupported": fakegithub.Unsupported, "denied": fakegithub.NotAccessible} {
		t.Run("all "+name, func(t *testing.T) {
			w := unstarted(t, Options{})
			w.refuse(fault, enriching...)
			basics(t, w)
		})
	}
	for _, part := range []string{"/graphql", "/git/trees/"} {
		t.Run(part, func(t *testing.T) {
			w := unstarted(t, Options{})
			w.refuse(fakegithub.NotFound, part)
			basics(t, w)
		})
	}
}

func TestAPullRequestsOwnListStandsInForAComparison(t *testing.T) {
	w := newWorld(t)
	w.refuse(fakegithub.NotFound, "/compare/")
	bump := w.Bump(To)
	wantCheck(t, w.Enqueue(bump).Check(), "success", "Ready")
	bump.Dequeue()
	wantCheck(t, w.Enqueue(w.unrelated("notes.md")).Check(), "success", "No nodes roll")
}

func TestTheGateWorksWithoutOptionalFields(t *testing.T) {
	w := unstarted(t, Options{})
	w.Hub.Omit("app_slug", "performed_via_github_app", "app", "type", "issue_url", "comments", "base_commit", "merge_base_commit")
	w.refuse(fakegithub.NotFound, "/git/trees/", "/graphql")
	basics(t, w)
}

func TestAFailingSideReadKeepsNoCheckBack(t *testing.T) {
	t.Parallel()
	for _, part := range []string{"/graphql", "/rules/", "/permission"} {
		t.Run(part, func(t *testing.T) {
			w := newWorld(t)
			w.refuse(fakegithub.ServerError, part)
			w.Cluster.Require(3)
			bump := w.Repo.Open("Bump", Files{PinFile: Pin(To)})
			bump.Say(fakegithub.Writer, "/drain-check")
			w.Until("it is blocked", func() bool { return bump.Check().State() == "failure" && len(bump.BotComments()) == 1 })
		})
	}
}

func TestAnOverrideThatIsReadLateDoesNotSlideEither(t *testing.T) {
	w := newWorld(t)
	w.Cluster.Require(3)
	bump := w.Bump(To)
	w.refuse(fakegithub.ServerError, "/permission")
	bump.Say(fakegithub.Writer, "/drain-check override a patch is safe")
	w.Hub.Advance(time.Minute)
	bump.Push(Files{PinFile: Pin("v1.14.0")})
	w.Until("the new commit is blocked", func() bool { return bump.Check().State() == "failure" })
	w.Hub.Inject(nil)
	w.Sweep()
	wantCheck(t, bump.Check(), "failure")
	wantText(t, lastReply(t, bump), "give it again")
}

func TestAFailedDrainHoldsWithoutATimeline(t *testing.T) {
	w := unstarted(t, Options{})
	w.refuse(fakegithub.Unsupported, "/graphql")
	bump := w.Start().Bump(To)
	w.stickOnWorker2(bump).Recover(gh.Success)
	wantCheck(t, bump.Check(), "failure", "Held")
	wantText(t, verdictComment(t, bump), "shop/web-1")

	w.Cluster.Require(2)
	w.Settle()
	deploy := w.Deploy(w.Enqueue(bump))
	deploy.Upgrade("worker-2", To, time.Minute)
	deploy.Upgrade("worker-3", To, time.Minute)
	deploy.Succeed()
	w.AdvanceQueue()
	wantOutcomes(t, w, bump, history.Unexplained, history.Merged)
}

func TestWhatGitHubWillNotShowDoesNotPass(t *testing.T) {
	w := newWorld(t)
	w.refuse(fakegithub.NotFound, "/graphql", "/contents/")
	wantCheck(t, w.Bump(To).Check(), "in_progress", "does not serve")

	w.refuse(fakegithub.NotFound, "/compare/", "/files")
	wantCheck(t, w.Bump(To).Check(), "in_progress", "does not list all the files")

	w.refuse(fakegithub.NotFound, "/git/trees/")
	patch := w.Repo.Open("Patch", Files{"talos/cluster/quota.yaml": "machine: {features: {diskQuotaSupport: true}}\n"})
	w.Settle()
	wantCheck(t, patch.Check(), "in_progress", "does not list the repository's files")
}

func TestAPinCannotHideInAHugeChange(t *testing.T) {
	many := func(count int, pin string) Files {
		files := Files{PinFile: Pin(pin)}
		for i := range count {
			files[fmt.Sprintf("docs/%d.md", i)] = fmt.Sprint(i)
		}
		return files
	}
	w := newWorld(t)
	w.Cluster.Require(3)
	docs, bump := w.Repo.Open("Docs", many(400, From)), w.Repo.Open("Docs", many(400, To))
	w.Settle()
	wantCheck(t, docs.Check(), "success")
	wantCheck(t, bump.Check(), "failure")

	w.Cluster.Require(2)
	w.refuse(fakegithub.NotFound, "/git/trees/")
	docs, huge := w.Repo.Open("Docs", many(400, From)), w.Repo.Open("Docs", many(3000, To))
	w.Settle()
	wantCheck(t, w.Enqueue(docs).Check(), "success", "No nodes roll")
	wantCheck(t, huge.Check(), "in_progress", "does not list all the files")
	w.say(huge, "/drain-check override only generated pages")
	wantCheck(t, huge.Check(), "success", "Overridden")
}
