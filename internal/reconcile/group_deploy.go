package reconcile

import (
	"context"
	"slices"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/policy/history"
)

// deploy is the group's deploy job once that has started. Where no such job is
// known but the nodes are rolling, the group's workflows stand for it while they run
// or if they fail. Their success is no deploy's: they may only have run a linter.
func (g *groupPass) deploy(ctx context.Context, t trunk, rolling bool) (history.Run, error) {
	runs, jobs, err := groupJobs(ctx, g.site, g.key.Head)
	if err != nil || len(runs) == 0 {
		return history.Run{}, err
	}
	pinned, err := g.survey(ctx, g.site, t)
	if err != nil {
		return history.Run{}, err
	}
	var deploys []history.Run
	known := false
	for _, job := range jobs {
		run := runOf(job, pinned.Deploy)
		known = known || run.Role == history.Deploy
		if run.Role == history.Deploy && !run.Started.IsZero() && job.Conclusion != gh.Skipped {
			// A re-run replaces the job of the same name. A matrix has several names.
			deploys = append(slices.DeleteFunc(deploys, func(earlier history.Run) bool { return earlier.Name == run.Name }), run)
		}
	}
	if !known && rolling && !pinned.Plan.Behaviour().AfterMerge {
		for _, run := range runs {
			if !run.Conclusion.Passes() {
				deploys = append(deploys, history.Run{Role: history.Deploy, Conclusion: string(run.Conclusion)})
			}
		}
	}
	for _, decides := range []func(history.Run) bool{history.Run.Failed, history.Run.Running, history.Run.Succeeded} {
		if i := slices.IndexFunc(deploys, decides); i >= 0 {
			return deploys[i], nil
		}
	}
	return history.Run{}, nil
}
