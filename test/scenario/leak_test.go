package scenario

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/test/fakegithub"
)

func TestNothingWrittenToAPublicRepositoryNamesTheCluster(t *testing.T) {
	var log bytes.Buffer
	w := unstarted(t, Options{Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	w.Repo.SetPrivate(false)
	w.Start()
	w.Repo.OpenIssue("Track", "## Acceptance criteria\n\n- It merges\n").Say(fakegithub.Writer, "/drain-check track")
	bump := w.Bump(To)
	w.stickOnWorker2(bump).Recover(gh.Success)
	w.say(bump, "/drain-check history")
	for range 6 {
		w.Skip(24 * time.Hour)
	}
	w.Cluster.Require(2)
	w.Settle()
	deploy := w.Deploy(w.Enqueue(bump))
	deploy.Upgrade("worker-2", To, time.Minute)
	deploy.Upgrade("worker-3", To, time.Minute)
	deploy.Succeed()
	w.AdvanceQueue()
	w.Stop()

	var written string
	for _, write := range w.Hub.Writes() {
		wantNoText(t, write.Body, "worker-", "shop", "web-", "203.0.113")
		written += write.Body
	}
	wantText(t, written, "Held", "mermaid", "Evidence", "The cluster is not ready", "Drain times", "Why the deploy")
	wantNoText(t, log.String(), "ghs_", "PRIVATE KEY", fakegithub.Secret, "sig=")
}
