//go:build e2e

package app_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/test/fakegithub"
	"github.com/draingate/draingate/test/scenario"
)

func TestTheGate(t *testing.T) {
	shop := newShop(t)

	t.Run("a blocked bump is repaired, queued and merged", func(t *testing.T) {
		s := newStage(t, shop)
		shop.require(t, 3)
		b := s.serve()
		bump := s.bump()
		s.wantCheck(bump, "failure", "shop/web-budget", "worker-1")
		s.wantComment(bump, "shop/web-budget", scenario.From, scenario.To)
		s.repo.Report(bump.Head(), scenario.DeployJob, gh.Skipped)
		if bump.Enqueue() == nil {
			t.Fatal("the blocked bump was queued")
		}

		shop.require(t, 2)
		s.wantCheck(bump, "success")
		group := s.enqueue(bump)
		s.wantCheck(group, "success", "worker-3")
		group.Run(scenario.DeployJob).Job(scenario.DeployJob).Start().Finish(gh.Success, "")
		s.repo.AdvanceQueue()
		if !bump.Merged() {
			t.Fatal("the bump did not merge")
		}
		s.wantComment(bump, "Merged")
		if err := b.end(syscall.SIGTERM); err != nil {
			t.Errorf("after SIGTERM: %v", err)
		}
	})

	t.Run("a pull request that rolls nothing costs four calls", func(t *testing.T) {
		s := newStage(t, shop)
		b := s.serve()
		s.wantCheck(s.unrelated("first.md"), "success")
		b.idle()
		for _, change := range []files{
			{"second.md": "words\n"},
			{"apps/web.yaml": "kind: Service\n", "apps/api.yaml": "kind: ConfigMap\n"},
			{scenario.PinFile: "# a comment\n" + scenario.Pin(scenario.From)},
		} {
			s.hub.ForgetCalls()
			pull := s.repo.Open("Edit", change)
			s.wantCheck(pull, "success", "No nodes roll")
			b.idle()
			if calls := s.hub.Calls(); len(calls) > 4 || len(pull.BotComments()) > 0 {
				t.Errorf("#%d got %d comments, and cost the calls %v", pull.Number, len(pull.BotComments()), calls)
			}
		}
	})

	t.Run("work that was answered for survives kill -9", func(t *testing.T) {
		s := newStage(t, shop)
		b := s.newBot("", "")
		s.hub.SendToURL(b.hook)
		b.start()
		b.idle()

		// Nothing gets done before the kill, and no sweep can find the bump after it: only the stored delivery can.
		s.hub.Inject(func(fakegithub.Call) fakegithub.Fault { return fakegithub.Hang })
		bump := s.bump()
		if answers := s.hub.Send(s.hub.Take()...); !slices.Equal(answers, []int{http.StatusOK}) {
			t.Fatalf("the webhook got %v", answers)
		}
		b.kill()
		s.hub.Inject(func(call fakegithub.Call) fakegithub.Fault {
			if strings.Contains(call.Path, "/pulls?") {
				return fakegithub.ServerError
			}
			return fakegithub.NoFault
		})
		b.start()
		s.wantCheck(bump, "success")
		s.hub.Inject(nil)
		b.idle()
		s.wantComment(bump, scenario.To)
		if runs := s.repo.Checks(bump.Head()); len(runs) != 1 {
			t.Errorf("%d check runs, want 1", len(runs))
		}
	})

	t.Run("a waiting deploy gets its answer after kill -9", func(t *testing.T) {
		s := newStage(t, shop)
		s.repo.ProtectEnvironment("production")
		b := s.serve()
		bump := s.bump()
		s.wantCheck(bump, "success")
		group := s.enqueue(bump)
		s.wantCheck(group, "success")
		b.idle()

		s.hub.Inject(func(fakegithub.Call) fakegithub.Fault { return fakegithub.Hang })
		job := group.Run(scenario.DeployJob).Job(scenario.DeployJob).Request("production")
		s.eventually(func() string { return lacks(fmt.Sprint(s.hub.Calls()), "pending_deployments") })
		b.kill()
		s.hub.Inject(nil)
		b.start()
		s.eventually(func() string { return lacks(job.Review().State, "approved") })
	})

	t.Run("a group is not passed on what a hung API server last said", func(t *testing.T) {
		s := newStage(t, shop)
		s.serve()
		bump := s.bump()
		s.wantCheck(bump, "success")
		thaw := sync.OnceFunc(shop.FreezeAPIServer())
		defer thaw()
		group := s.enqueue(bump)
		s.wantCheck(group, "in_progress", "Unknown")
		thaw()
		s.wantCheck(group, "success")
	})

	t.Run("it starts and takes webhooks while GitHub is down", func(t *testing.T) {
		s := newStage(t, shop)
		s.hub.Inject(func(fakegithub.Call) fakegithub.Fault { return fakegithub.ServerError })
		b := s.serve()
		bump := s.bump()
		s.eventually(func() string { return lacks(b.log(), "pull acme/platform#1", "502") })
		if status, _ := b.get(&b.listen, "/readyz"); status != http.StatusOK {
			t.Errorf("/readyz answered %d", status)
		}
		s.hub.Inject(nil)
		s.wantCheck(bump, "success")
	})

	t.Run("the API server stops and comes back", func(t *testing.T) {
		s := newStage(t, shop)
		b := s.serve()
		before := s.bump()
		s.wantCheck(before, "success")

		shop.StopAPIServer()
		s.wantCheck(before, "in_progress", "Unknown")
		b.kill()
		b.start()
		during := s.bump()
		s.wantCheck(during, "in_progress", "Unknown")
		s.wantCheck(s.unrelated("notes.md"), "success")
		if body := s.wantComment(during, "Unknown"); strings.Contains(body, "127.0.0.1") {
			t.Errorf("the comment holds the API server's address:\n%s", body)
		}

		must(t, shop.StartAPIServer(t.Context()))
		s.wantCheck(before, "success")
		s.wantCheck(during, "success")
	})
}
