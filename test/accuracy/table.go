package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/draingate/draingate/policy"
)

func printTable(w io.Writer, trials []trial) {
	finishing, sticking := byTruth(trials)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name string, matches func(trial) bool) {
		fmt.Fprintf(table, "%s\t%d\t%d\n", name, count(finishing, matches), count(sticking, matches))
	}
	fmt.Fprint(table, "\tmost rolls finished\tmost rolls stuck\n")
	row("clusters", func(trial) bool { return true })
	row("  of those, full", func(t trial) bool { return slices.Contains(t.Features, fullCluster) })
	row("the check passes", func(t trial) bool { return t.Verdict.Passes(false) })
	for _, verdict := range []policy.Verdict{policy.Ready, policy.Risky, policy.Wait, policy.Unknown, policy.Blocked} {
		row("called "+verdict.String(), func(t trial) bool { return t.Verdict == verdict })
	}
	row("names the node", trial.namesNode)
	row("kubectl drain --dry-run=server passes", func(t trial) bool { return !t.DryRun.stuck() })
	table.Flush()
}

// printCalibration holds the stated odds against the share of real rolls that stuck.
// Each cluster counts once, since those that surprised were rolled more often.
func printCalibration(w io.Writer, trials []trial) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nstated odds of a stall\tclusters\treal rolls\tmean stated\tmean real\n")
	names := []string{"0", "under 25%", "25% to 49%", "50% to 74%", "75% to 99%", "100%"}
	for band, name := range names {
		var clusters, rolls int
		var stated, actual float64
		for _, t := range trials {
			if t.Odds == 0 && band == 0 || t.Odds > 0 && band == 1+int(4*t.Odds) {
				clusters, rolls = clusters+1, rolls+len(t.Rolls)
				stated, actual = stated+t.Odds, actual+float64(t.stuckRolls())/float64(len(t.Rolls))
			}
		}
		if clusters > 0 {
			fmt.Fprintf(table, "%s\t%d\t%d\t%.0f%%\t%.0f%%\n", name, clusters, rolls, 100*stated/float64(clusters), 100*actual/float64(clusters))
		}
	}
	table.Flush()
}

// judge says what keeps the run from passing.
func judge(trials []trial) error {
	var faults []error
	for _, t := range trials {
		if t.wrong() || t.Fix.fault() != "" {
			faults = append(faults, errors.New(t.String()))
		}
	}
	// In a small run, one is more than 5%, and says nothing.
	finishing, _ := byTruth(trials)
	if risky := count(finishing, func(t trial) bool { return t.Verdict == policy.Risky }); risky > 1 && 20*risky > len(finishing) {
		faults = append(faults, fmt.Errorf("%d of the %d rolls that finish were called risky, which is over 5%%", risky, len(finishing)))
	}
	return errors.Join(faults...)
}

func byTruth(trials []trial) (finishing, sticking []trial) {
	return slices.DeleteFunc(slices.Clone(trials), trial.sticks), slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return !t.sticks() })
}

func count(trials []trial, matches func(trial) bool) (n int) {
	for _, t := range trials {
		if matches(t) {
			n++
		}
	}
	return n
}

func printFixes(w io.Writer, trials []trial) {
	fmt.Fprintf(w, "\nOf %d blocked clusters, %d got a proved fix. With it %d really drained, and in %d a budget kept fewer pods.\n",
		count(trials, func(t trial) bool { return t.Verdict == policy.Blocked }),
		count(trials, func(t trial) bool { return t.Fix != nil }),
		count(trials, func(t trial) bool { return t.Fix != nil && !t.Fix.Truth.stuck() }),
		count(trials, func(t trial) bool { return t.Fix != nil && len(t.Fix.Weakened) > 0 }))
}
