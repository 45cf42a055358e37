package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/readiness"
)

// check is one run of the check command.
type check struct {
	cmd     *cobra.Command
	runner  actions
	cluster clusterFlags
	plan    planFlags
	output  *string
	wait    time.Duration
	strict  bool
}

func checkCommand() *cobra.Command {
	c := &check{cmd: &cobra.Command{
		Use:   "check",
		Short: "Simulate the roll and say whether it will finish",
		Long: `Simulate a rolling drain of every node, operators included, and say whether it
will finish. It only reads the cluster.

Exit codes:
  0  ready, or risky
  1  blocked, or risky under --strict
  2  bad usage or input
  3  wait: it would stall now, on something that is clearing by itself
  4  unknown: something that decides it could not be read`,
		Example: `  draingate check
  draingate check --context prod --roller talosctl --target-version v1.13.9
  draingate check --from cluster.json --repo . --output json
  draingate check --repo . --since origin/main --wait 10m`,
		Args: cobra.NoArgs,
	}}
	c.cluster.addTo(c.cmd)
	c.plan.addTo(c.cmd)
	c.cmd.Flags().DurationVar(&c.wait, "wait", 0, "keep looking this long while the verdict is wait or the cluster does not answer")
	c.cmd.Flags().BoolVar(&c.strict, "strict", false, "fail on risky too")
	c.output = outputFlag(c.cmd, "markdown")
	realNames := realNamesFlag(c.cmd)
	c.cmd.RunE = func(*cobra.Command, []string) error {
		c.runner = detectActions(*realNames)
		return c.run()
	}
	return c.cmd
}

func (c *check) run() error {
	if c.wait < 0 {
		return errors.New("--wait must not be negative")
	}
	roll, settings, err := c.plan.read(c.cmd)
	if err != nil {
		return err
	}
	if !c.cmd.Flags().Changed("strict") {
		c.strict = settings.Strict
	}
	if c.plan.dir != "" && len(roll.Pins) == 0 && len(roll.Findings) == 0 && settings.Roller == "" {
		say(c.cmd, c.runner, policy.Say("no pin was found in %s, so it gives no roller, version or timeouts", policy.Quote(c.plan.dir)))
	}
	for _, reason := range roll.Reasons {
		say(c.cmd, c.runner, reason)
	}
	if c.plan.since != "" && !roll.Rolls() {
		behind, known, err := c.behind(roll.Plan)
		if err != nil {
			return err
		}
		if len(behind) == 0 { // what rolls nothing passes, even with the cluster down
			return c.printIdle(roll.Plan, known)
		}
		say(c.cmd, c.runner, policy.Say("the change rolls nothing, but the deploy may: the pin is %s, with %s behind", policy.Quote(roll.Plan.Target), policy.Count(len(behind), "node")))
	}

	as, snapshot, err := c.assess(roll.Survey)
	if err != nil {
		return err
	}
	audience := c.runner.audience(snapshot)
	if err := c.print(audience, as, func(limit int) string { return audience.Assessment(as, limit) }, func(t report.Terminal) error { return t.Assessment(as) }); err != nil {
		return err
	}
	return exitFor(as.Verdict, c.strict)
}

// behind names the nodes that do not run the pin, which any deploy may roll.
func (c *check) behind(plan policy.Plan) (nodes []string, known bool, err error) {
	if plan.Target == "" {
		return nil, false, nil
	}
	snapshot, err := c.cluster.read(c.cmd, []*cluster.Kind{cluster.Nodes.Kind}, c.runner)
	if err != nil || !snapshot.Read(cluster.Nodes.Kind) {
		return nil, false, err
	}
	return readiness.Behind(snapshot, plan), true, nil
}

// assess judges the roll, again and again for as long as waiting may help and is allowed.
func (c *check) assess(survey repo.Survey) (policy.Assessment, *cluster.Snapshot, error) {
	deadline := time.Now().Add(c.wait)
	var said policy.Text
	for pause := time.Second; ; pause = min(2*pause, 10*time.Second) {
		snapshot, err := c.cluster.read(c.cmd, readiness.Kinds(), c.runner)
		if err != nil {
			return policy.Assessment{}, nil, err
		}
		as := readiness.Assess(survey.Inputs(snapshot))
		// A missing right does not come by waiting, but an API server that is just back refuses for a moment.
		passing := func(f cluster.Failure) bool { return f != cluster.Forbidden || said != "" }
		mayClear := as.Verdict == policy.Wait || as.Verdict == policy.Unknown && failed(snapshot, passing)
		left := time.Until(deadline)
		if !mayClear || left <= 0 || c.cluster.from == "-" {
			return as, snapshot, nil
		}
		if why := as.Findings[0].Message; why != said {
			said = why
			fmt.Fprintf(c.cmd.ErrOrStderr(), "Waiting up to %s: %s\n", policy.Span(left), c.runner.audience(snapshot).Plain(why))
		}
		time.Sleep(min(pause, left))
	}
}

func (c *check) printIdle(plan policy.Plan, onPin bool) error {
	line := policy.Say("Nothing to roll: no change since %s restarts a node", policy.Quote(c.plan.since))
	as := policy.Assessment{Verdict: policy.Ready, Roller: cmp.Or(plan.Roller, policy.Kubectl), Target: plan.Target}
	if onPin {
		line += policy.Say(", and the nodes already run %s", policy.Quote(plan.Target))
	} else {
		as.NotChecked = []policy.Text{"whether the nodes run the pin"}
		line += ". Not checked: " + as.NotChecked[0]
	}
	audience := c.runner.audience(nil)
	return c.print(audience, as,
		func(int) string { return report.Icon(policy.Ready) + " " + audience.Markdown(line+".") },
		func(t report.Terminal) error { return t.Print(report.Signed(policy.Ready, audience.Plain(line+"."))) })
}

// print writes the result in the chosen format and, under Actions, on the run's page.
func (c *check) print(audience report.Audience, as policy.Assessment, markdown func(limit int) string, text func(report.Terminal) error) (err error) {
	out, annotations := c.cmd.OutOrStdout(), c.cmd.ErrOrStderr() // the runner reads both, and stdout must stay parseable
	switch *c.output {
	case "json":
		err = report.WriteJSON(out, audience.PlainAssessment(as))
	case "markdown":
		_, err = fmt.Fprintln(out, markdown(report.MaxBytes))
	default:
		err, annotations = text(audience.Terminal(out)), out
	}
	if err != nil || !c.runner.running {
		return err
	}
	annotate(annotations, audience.PlainFindings(as.Findings), c.plan.dir, c.strict)
	// A summary that cannot be written must not change the verdict's exit code.
	if err := summarize(markdown(maxSummary)); err != nil {
		say(c.cmd, c.runner, policy.Quote(err.Error()))
	}
	return nil
}
