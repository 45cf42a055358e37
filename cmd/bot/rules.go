package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/draingate/draingate/docs"
	"github.com/draingate/draingate/internal/report"
	"github.com/draingate/draingate/policy"
)

func rulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules [NAME]",
		Short: "List the rules, or explain one",
		Example: `  draingate rules
  draingate rules rebuild-outpaced`,
		Args: cobra.MaximumNArgs(1),
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		entries, out := docs.Rules(), cmd.OutOrStdout()
		if len(args) > 0 {
			entries = slices.DeleteFunc(entries, func(e docs.Entry) bool { return e.Rule != policy.Rule(args[0]) })
		}
		switch {
		case len(entries) == 0:
			return fmt.Errorf("there is no rule %q (draingate rules lists them)", args[0])
		case *output == "json":
			return report.WriteJSON(out, struct {
				Rules []docs.Entry `json:"rules"`
			}{entries})
		case len(args) > 0:
			_, err := fmt.Fprintf(out, "%s\n\n%s\n", entries[0].Rule, entries[0].Text)
			return err
		}
		var list strings.Builder
		for i, entry := range entries {
			if i == 0 || entry.Topic != entries[i-1].Topic {
				fmt.Fprintln(&list, entry.Topic)
			}
			fmt.Fprintln(&list, " ", entry.Rule)
		}
		_, err := fmt.Fprint(out, list.String())
		return err
	}
	return cmd
}
