package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/store"
)

func repairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Say what a repair of a data directory would drop, and with --apply drop it",
		Long: "Say what a repair of a data directory would drop. With --apply, and the server stopped, drop it.\n\n" +
			"The original of each file that loses anything stays in the directory, as damaged-*.",
		Args: cobra.NoArgs,
	}
	dataDir := addDataDirFlags(cmd)
	apply := cmd.Flags().Bool("apply", false, "make the repair")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *apply {
			_, err := check(cmd, dataDir, store.Repair)
			return err
		}
		report, err := check(cmd, dataDir, store.Verify)
		if err == nil && report.Damaged() {
			return errors.New("nothing was changed; to drop what is lost, stop the server and add --apply")
		}
		return err
	}
	return cmd
}
