package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/cli"
	"github.com/sluice/sluice/gateway/rollback"
	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/bucket"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIRECTORY",
		Short: "Copy a data directory, which may be in use, as of one moment",
		Long: "Copy a data directory, which may be in use, as of one moment.\n\n" +
			"The copy holds records and credentials. `sluice serve --data-dir DIRECTORY` opens it.",
		Args: cobra.ExactArgs(1),
	}
	dataDir := addDataDirFlags(cmd)
	openBucket := addBucketFlag(cmd, "`URL` of the directory's bucket, for the data that only it has")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := paths.CheckDirectory("the backup's DIRECTORY", args[0]); err != nil {
			return cli.Usage(err)
		}
		dir, err := dataDir()
		if err != nil {
			return err
		}
		// Only a directory that needs its bucket needs credentials.
		totals, err := store.Backup(dir, args[0], func() (bucket.Bucket, error) {
			b, err := openBucket()
			if errors.Is(err, errNoBucket) {
				return nil, nil // The backup's refusal names the bucket.
			}
			return b, err
		})
		if err != nil {
			return err
		}
		if err := rollback.AddCopy(cmd.Context(), dir, args[0]); err != nil {
			return fmt.Errorf("copy the users, ACLs, quotas and schemas a second time: %w", err)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), totals)
		return err
	}
	return cmd
}
