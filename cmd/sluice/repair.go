package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/gateway/rollback"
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
			return repair(cmd, dataDir)
		}
		report, err := check(cmd, dataDir, store.Verify)
		if err == nil && report.Damaged() {
			return errors.New("nothing was changed; to drop what is lost, stop the server and add --apply, which also lists the users, ACLs and schemas affected")
		}
		return err
	}
	return cmd
}

func repair(cmd *cobra.Command, dataDir func() (string, error)) error {
	dir, err := dataDir()
	if err != nil {
		return err
	}
	report, err := check(cmd, dataDir, store.Repair)
	if err != nil {
		return err
	}
	findings, err := rollback.Preview(cmd.Context(), dir)
	if err != nil {
		return fmt.Errorf("the repair is made, but what it means for users, ACLs and schemas is unknown: %w", err)
	}
	if report.Journal != nil {
		findings = append(findings, "the next start skips the offsets of the lost commits, and fences transactional producers")
	}
	for _, finding := range findings {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), finding); err != nil {
			return err
		}
	}
	return nil
}
