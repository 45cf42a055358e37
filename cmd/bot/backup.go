package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the server's SQLite database while it runs",
		Long:  "Write a consistent copy of the server's SQLite database to a new file, or with - to stdout.",
		Example: `  draingate backup draingate-backup.db
  draingate backup --database /data/draingate.db - > draingate-backup.db`,
		Args: cobra.ExactArgs(1),
	}
	open := databaseFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		db, err := open()
		if err != nil {
			return err
		}
		defer db.Close()
		if args[0] == "-" {
			err = db.BackupTo(cmd.Context(), cmd.OutOrStdout())
		} else {
			err = db.Backup(cmd.Context(), args[0])
		}
		if err != nil {
			return fmt.Errorf("backing up: %w", err)
		}
		return nil
	}
	return cmd
}
