package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/draingate/draingate/internal/deploylog"
	"github.com/draingate/draingate/internal/report"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain LOG",
		Short: "Say why a deploy failed, from its log",
		Long: `Read a deploy job's log, of any size, and name the step that really failed, the
node, the pods that held it and how long each drain took. It understands KSail,
talosctl and kubectl, and exits 0 whenever it could read the log.`,
		Example: `  draingate explain deploy.log
  gh run view --job 123456 --log | draingate explain - --output json`,
		Args: cobra.ExactArgs(1),
	}
	output, realNames := outputFlag(cmd, "markdown"), realNamesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		diagnosis, err := readInput(cmd, args[0], deploylog.Read)
		if err != nil {
			return err
		}
		audience, out := detectActions(*realNames).audience(nil), cmd.OutOrStdout()
		switch *output {
		case "json":
			return report.WriteJSON(out, audience.PlainDiagnosis(diagnosis))
		case "markdown":
			_, err := fmt.Fprintln(out, audience.Diagnosis(diagnosis))
			return err
		}
		return audience.Terminal(out).Diagnosis(diagnosis)
	}
	return cmd
}
