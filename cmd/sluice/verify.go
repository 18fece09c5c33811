package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/gateway/rollback"
	"github.com/sluice/sluice/store"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every byte of a data directory, which may be in use",
		Args:  cobra.NoArgs,
	}
	dataDir := addDataDirFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := check(cmd, dataDir, store.Verify)
		if err == nil && report.Damaged() {
			return errors.New("the data directory is damaged; restore a backup, or see `sluice repair`")
		}
		return err
	}
	return cmd
}

// check runs a check of the data directory, and prints its report.
func check(cmd *cobra.Command, dataDir func() (string, error), run func(string) (*store.Report, error)) (*store.Report, error) {
	dir, err := dataDir()
	if err != nil {
		return nil, err
	}
	report, err := run(dir)
	if errors.As(err, new(*store.DamageError)) {
		return nil, fmt.Errorf("%w; this cannot be repaired, so restore a backup", err)
	} else if err != nil {
		return nil, err
	}
	if err := rollback.CheckCopy(dir); err != nil {
		fmt.Fprintf(cmd.OutOrStdout(), "harmless by itself: %v; the next start makes it again\n", err)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), report)
	return report, err
}
