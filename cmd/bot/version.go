package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/draingate/draingate/internal/report"
)

// version is the tag or commit that the Go toolchain stamped into the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if *output == "json" {
			return report.WriteJSON(cmd.OutOrStdout(), build)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "draingate %s (%s, %s)\n", build.Version, build.Go, build.Platform)
		return err
	}
	return cmd
}
