package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/draingate/draingate/policy"
)

// A share of undecided verdicts says little about fewer clusters than this.
const largeRun = 100

func printTable(w io.Writer, trials []trial) {
	finished, stuck := byTruth(trials)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name string, matches func(trial) bool) {
		fmt.Fprintf(table, "%s\t%d\t%d\n", name, count(finished, matches), count(stuck, matches))
	}
	fmt.Fprint(table, "\treally finished\treally stuck\n")
	row("clusters", func(trial) bool { return true })
	for _, verdict := range []policy.Verdict{policy.Ready, policy.Risky, policy.Unknown, policy.Wait, policy.Blocked} {
		row("draingate: "+verdict.String(), func(t trial) bool { return t.Verdict == verdict })
	}
	row("draingate: names the node", func(t trial) bool { return t.Truth.stuck() && t.StallsOn == t.Truth.Node })
	row("kubectl drain --dry-run=server: passes", func(t trial) bool { return !t.DryRun.stuck() })
	row("kubectl drain --dry-run=server: refused", func(t trial) bool { return t.DryRun.stuck() })
	table.Flush()
}

// judge says what keeps the run from passing.
func judge(trials []trial) error {
	var faults []error
	for _, t := range trials {
		if t.wrong() {
			faults = append(faults, errors.New(t.String()))
		}
	}
	finished, stuck := byTruth(trials)
	for name, kind := range map[string][]trial{"finishing": finished, "stuck": stuck} {
		if n := count(kind, trial.undecided); len(trials) >= largeRun && 10*n >= len(kind) {
			faults = append(faults, fmt.Errorf("%d of %d %s rolls were called risky or unknown, which is not under 10%%", n, len(kind), name))
		}
	}
	return errors.Join(faults...)
}

func byTruth(trials []trial) (finished, stuck []trial) {
	return slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return t.Truth.stuck() }),
		slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return !t.Truth.stuck() })
}

func count(trials []trial, matches func(trial) bool) (n int) {
	for _, t := range trials {
		if matches(t) {
			n++
		}
	}
	return n
}
