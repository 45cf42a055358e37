package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/draingate/draingate/config"
	"github.com/draingate/draingate/internal/repo"
	"github.com/draingate/draingate/policy"
	"github.com/draingate/draingate/policy/readiness"
)

// planFlags describe the roll to judge: a checkout's, with the other flags over it.
type planFlags struct {
	dir, since, target         string
	roller                     *string
	drainTimeout, queueTimeout time.Duration
}

func (p *planFlags) addTo(cmd *cobra.Command) {
	rollers := &choice{}
	for _, roller := range policy.Rollers {
		rollers.allowed = append(rollers.allowed, string(roller))
	}
	p.roller = rollers.addTo(cmd, "roller", "", "the tool that drains the nodes")
	flags := cmd.Flags()
	flags.StringVar(&p.dir, "repo", "", "take the roller, version and timeouts from the checkout in `DIR`")
	flags.StringVar(&p.since, "since", "", "pass at once if no change since the git `REF` rolls nodes, and they run the pin")
	flags.StringVar(&p.target, "target-version", "", "the Talos `VERSION` to reach (default: every node rolls)")
	flags.DurationVar(&p.drainTimeout, "drain-timeout", 0, "how long one drain may take (default the roller's own)")
	flags.DurationVar(&p.queueTimeout, "queue-timeout", 0, "the merge queue's check timeout")
}

func (p *planFlags) read(cmd *cobra.Command) (roll repo.Roll, settings config.Policy, err error) {
	target, isVersion := repo.ParseVersion(p.target)
	switch {
	case p.target != "" && !isVersion:
		return roll, settings, fmt.Errorf("--target-version %q is not a version such as v1.13.9", p.target)
	case p.drainTimeout < 0 || p.queueTimeout < 0:
		return roll, settings, errors.New("--drain-timeout and --queue-timeout must not be negative")
	case p.since != "":
		p.dir = cmp.Or(p.dir, ".")
	}
	if p.dir != "" {
		if roll, settings, err = p.readCheckout(cmd); err != nil {
			return roll, settings, err
		}
	}

	plan := &roll.Plan
	if roller := policy.Roller(*p.roller); roller != "" && roller != plan.Roller {
		if i := slices.IndexFunc(roll.Pins, func(pin repo.Pin) bool { return pin.Plan.Roller == roller }); i >= 0 {
			change := plan.Change
			*plan = roll.Pins[i].Plan
			plan.Change = change
		} else { // one roller's drain flags mean nothing to another
			plan.Roller, plan.Mode, plan.Drain, plan.NodeDeadline = roller, "", policy.DrainOptions{}, policy.Setting{}
		}
	}
	plan.Target = cmp.Or(target, plan.Target)
	if cmd.Flags().Changed("drain-timeout") {
		written := plan.DrainTimeout.Source
		roll.Findings = slices.DeleteFunc(roll.Findings, func(f policy.Finding) bool { return f.Rule == readiness.DrainTimeoutInvalid && f.Source == written })
		plan.DrainTimeout = policy.Setting{Value: p.drainTimeout, Set: true, Source: policy.Source{Key: "--drain-timeout"}}
	}
	if p.queueTimeout > 0 {
		plan.QueueTimeout = policy.Setting{Value: p.queueTimeout, Set: true, Source: policy.Source{Key: "--queue-timeout"}}
	}
	return roll, settings, nil
}

func (p *planFlags) readCheckout(cmd *cobra.Command) (roll repo.Roll, settings config.Policy, err error) {
	ctx := cmd.Context()
	reader, err := openCheckout(ctx, p.dir)
	if err != nil {
		return roll, settings, err
	}
	if p.since != "" {
		base, changed, err := repo.Checkout(p.dir).Since(ctx, p.since)
		if err != nil {
			return roll, settings, fmt.Errorf("--since: %w", err)
		}
		// As on GitHub, a change cannot loosen its own gate. It can add the policy file, or mend it.
		if before, found, err := policyAt(ctx, repo.Checkout(p.dir), p.since); found && err == nil {
			reader.Policy = before
		}
		if roll, err = reader.Compare(ctx, base, repo.WorkTree, changed); err != nil || roll.Rolls() {
			return roll, reader.Policy, err
		}
	}
	roll.Survey, err = reader.Survey(ctx, repo.WorkTree)
	return roll, reader.Policy, err
}
