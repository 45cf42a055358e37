package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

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

	checkout checkout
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
	if err := c.open(); err != nil {
		return err
	}
	roll, in, as, err := c.judge()
	if err != nil {
		return err
	}
	audience := c.runner.audience(in.Snapshot)
	markdown := func(limit int) string { return audience.Assessment(as, limit) }
	text := func(t report.Terminal) error { return t.Assessment(as) }
	if !roll.Rolls && len(as.Findings) == 0 {
		line := policy.Say("Nothing to roll: no change since %s restarts a node of this cluster.", policy.Quote(c.plan.since))
		markdown = func(int) string { return report.Icon(policy.Ready) + " " + audience.Markdown(line) }
		text = func(t report.Terminal) error { return t.Print(report.Signed(policy.Ready, audience.Plain(line))) }
	}
	return cmp.Or(c.print(audience, as, markdown, text), exitFor(as.Verdict, c.strict))
}

// open reads the flags and the checkout.
func (c *check) open() (err error) {
	if c.wait < 0 {
		return errors.New("--wait must not be negative")
	}
	if c.checkout, err = c.plan.read(c.cmd); err != nil {
		return err
	}
	settings := c.checkout.reader.Policy
	if !c.cmd.Flags().Changed("strict") {
		c.strict = settings.Strict
	}
	if c.plan.dir != "" && len(c.checkout.Pins) == 0 && len(c.checkout.Candidates[0].Findings) == 0 && settings.Roller == "" {
		say(c.cmd, c.runner, policy.Say("no pin was found in %s, so it gives no roller, version or timeouts", policy.Quote(c.plan.dir)))
	}
	return nil
}

// judge chooses the roll and assesses it, again and again for as long as waiting may help and is allowed.
func (c *check) judge() (roll policy.Roll, in policy.Inputs, as policy.Assessment, err error) {
	// What rolls nothing passes even with the cluster down, and takes no more of it than the nodes.
	if roll = c.plan.choose(c.checkout, nil); !roll.Rolls && policy.DependsOnNodes(c.checkout.Candidates, c.checkout.changed) {
		var checks []cluster.Check
		if c.cluster.from == "-" { // which is read only once
			checks = c.checkout.checks()
		}
		if in.Snapshot, err = c.cluster.read(c.cmd, []*cluster.Kind{cluster.Nodes.Kind}, c.runner, checks...); err != nil {
			return roll, in, as, err
		}
		roll = c.plan.choose(c.checkout, in.Snapshot)
	}
	deadline := time.Now().Add(c.wait)
	var said policy.Text
	for pause := time.Second; roll.Rolls; pause = min(2*pause, 10*time.Second) {
		snapshot, err := c.cluster.read(c.cmd, readiness.Kinds(), c.runner, c.checkout.checks()...)
		if err != nil {
			return roll, in, as, err
		}
		if snapshot.Read(cluster.Nodes.Kind) {
			roll = c.plan.choose(c.checkout, snapshot)
		}
		if in = c.inputs(roll, snapshot); !roll.Rolls {
			break
		}
		if said == "" {
			for _, reason := range roll.Reasons {
				say(c.cmd, c.runner, reason)
			}
		}
		as = readiness.Assess(in)
		// A missing right does not come by waiting, but an API server that is just back refuses for a moment.
		passing := func(f cluster.Failure) bool { return f != cluster.Forbidden || said != "" }
		mayClear := as.Verdict == policy.Wait || as.Verdict == policy.Unknown && failed(snapshot, passing)
		left := time.Until(deadline)
		if !mayClear || left <= 0 || c.cluster.from == "-" {
			return roll, in, as, nil
		}
		if why := as.Findings[0].Message; why != said {
			said = why
			fmt.Fprintf(c.cmd.ErrOrStderr(), "Waiting up to %s: %s\n", policy.Span(left), c.runner.audience(snapshot).Plain(why))
		}
		time.Sleep(min(pause, left))
	}

	as = policy.Assessment{Verdict: policy.Worst(roll.Findings), Findings: roll.Findings, Roller: roll.Plan.Roller, Target: roll.Plan.Target}
	if in.Snapshot != nil && !in.Snapshot.Read(cluster.Nodes.Kind) {
		as.NotChecked = []policy.Text{"whether the deploy rolls nodes that are behind the pin"}
	}
	return roll, c.inputs(roll, in.Snapshot), as, nil
}

func (c *check) inputs(roll policy.Roll, snapshot *cluster.Snapshot) policy.Inputs {
	settings := c.checkout.reader.Policy
	in := roll.Inputs(snapshot, settings.Exceptions())
	in.Prerequisites = settings.Checks()
	return in
}

// print writes the result in the chosen format and, under Actions, on the run's page.
func (c *check) print(
	audience report.Audience, as policy.Assessment, markdown func(limit int) string, text func(report.Terminal) error,
) (err error) {
	out, annotations := c.cmd.OutOrStdout(), c.cmd.ErrOrStderr() // the runner reads both, and stdout must stay parseable
	switch *c.output {
	case "json":
		result := struct {
			policy.Assessment
			// Rolls is from the diff alone, for any cluster in the repository.
			Rolls *bool `json:"rolls,omitempty"`
		}{Assessment: audience.PlainAssessment(as)}
		if c.plan.since != "" {
			result.Rolls = &c.checkout.AnyCluster
		}
		err = report.WriteJSON(out, result)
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
