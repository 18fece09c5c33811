package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/store"
)

func markRestoredCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mark-restored",
		Short: "Tell a stopped server's data that it has gone back in time, as by a snapshot",
		Long: "Tell a stopped server's data that it has gone back in time, as by a filesystem's snapshot.\n\n" +
			"The next start then moves on from every offset, producer and schema id that clients may have seen.\n" +
			"A copy made by `sluice backup` is marked already, and needs this only for --keep-offsets.",
		Args: cobra.NoArgs,
	}
	dataDir := addDataDirFlags(cmd)
	keepOffsets := cmd.Flags().Bool("keep-offsets", false, "give the lost records' offsets out again; safe only if every client has been stopped, and none stores offsets elsewhere")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := dataDir()
		if err != nil {
			return err
		}
		if err := store.MarkRestored(dir, *keepOffsets); err != nil {
			return err
		}
		outcome := "skips the offsets that clients may have seen"
		if *keepOffsets {
			outcome = "keeps the offsets"
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Marked as restored. The next start %s.\n", outcome)
		return err
	}
	return cmd
}
