package main

import (
	"slices"
	"time"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/test/fakegithub"
	"github.com/draingate/draingate/test/scenario"
)

const criteria = `The drain of a storage node keeps timing out.

## Acceptance criteria

- [ ] Measure how long the hand-off really takes
- [ ] Set the drain timeout to comfortably exceed that, and record why
- [ ] A stuck drain still fails promptly
- [ ] A patch bump merges in one attempt
`

const (
	nextPatch = "v1.13.10"
	timeline  = "The latest roll, node by node"
	rebuild   = 17 * time.Minute
)

func repository() fakegithub.Files {
	files := scenario.Platform()
	files[config.PolicyPath] = "deploy: {recoveryJob: " + scenario.RecoveryJob + "}\n"
	return files
}

func mendedPin(version string) fakegithub.Files {
	return fakegithub.Files{scenario.PinFile: scenario.Pin(version,
		"drainTimeout: 40m # the database's 30m to stop, and 10m for storage",
		"storageHealthTimeout: 40m")}
}

// tell acts as people, Renovate and the deploy job do. All that it shows, it reads back from GitHub.
func tell(w *scenario.World, screen screen) {
	w.Hub.Release(gh.Talos, scenario.To, w.Hub.Now())
	w.Start()

	screen.scene("Renovate opens a Talos bump. The cluster is healthy: 3 workers, 13 Longhorn volumes and a database.")
	bump := w.Bump(scenario.To)
	screen.check(bump)
	screen.comment(bump.Issue)

	screen.scene("A risk does not block, so a writer queues it anyway, and the deploy starts the roll.")
	deploy := scenario.StorageDeploy{Deploy: w.Deploy(w.Enqueue(bump))}
	deploy.Upgrade("worker-1", scenario.To, 47*time.Second)
	deploy.Upgrade("worker-2", scenario.To, 62*time.Second)
	deploy.Stick("worker-3", 10*time.Minute)
	w.AdvanceQueue()

	screen.scene("The deploy fails under a log whose tail reads green, and the queue throws the pull request out.")
	screen.check(bump)
	screen.comment(bump.Issue, "Risks", "Timeout chain", timeline)

	deploy.Recover(gh.Success)
	w.Cluster.Rebuilt("worker-1")
	w.Cluster.Rebuilt("worker-2")
	w.Wait(time.Minute)
	screen.scene("The recovery job succeeds and the replicas finish rebuilding. The cluster looks healthy, but nothing has changed.")
	screen.check(bump)

	screen.scene("A writer pushes both remedies: drainTimeout: 40m with its reason, and storageHealthTimeout.")
	bump.Push(mendedPin(scenario.To))
	w.Settle()
	screen.check(bump)

	screen.scene("The second attempt waits for storage between nodes, and merges.")
	roll(w, bump, scenario.To, scenario.IncidentNodes[2:])
	screen.check(bump)
	screen.comment(bump.Issue, timeline)

	w.Skip(14 * 24 * time.Hour)
	w.Hub.Release(gh.Talos, nextPatch, w.Hub.Now())
	screen.scene("Two weeks later, the next patch goes through at the first attempt.")
	patch := w.Repo.Open("Update Talos to "+nextPatch, mendedPin(nextPatch))
	w.Settle()
	roll(w, patch, nextPatch, scenario.IncidentNodes)
	screen.check(patch)

	const command = "/drain-check track 1=drain-time 2=timeout-margin 3=fails-promptly 4=single-attempt"
	screen.scene("On the incident's tracking issue, a writer comments: " + command)
	issue := w.Repo.OpenIssue("Talos upgrades time out", criteria)
	issue.Say(fakegithub.Writer, command)
	w.Wait(time.Minute)
	screen.comment(issue)
}

// roll is an attempt that goes well.
func roll(w *scenario.World, pull *fakegithub.Pull, version string, nodes []string) {
	deploy := scenario.StorageDeploy{Deploy: w.Deploy(w.Enqueue(pull))}
	for i, node := range nodes {
		deploy.Upgrade(node, version, time.Duration(45+i*7)*time.Second)
		if slices.Contains(scenario.Workers, node) {
			w.Wait(rebuild)
			w.Cluster.Rebuilt(node)
		}
	}
	deploy.Succeed()
	w.AdvanceQueue()
	w.Wait(time.Minute)
}
