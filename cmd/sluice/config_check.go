package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/cli"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/statefile"
)

func configCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check the settings that serve would use, without serving",
		Args:  cobra.MaximumNArgs(1),
	}
	load := addConfigFlags(check)
	check.RunE = func(cmd *cobra.Command, args []string) error {
		for _, path := range args {
			if err := paths.CheckFile("FILE", path); err != nil {
				return cli.Usage(err)
			}
			if err := cmd.Flags().Set("config", path); err != nil {
				return err
			}
		}
		cfg, err := load()
		warnOfNearMisses(&cfg)
		if err != nil {
			return err
		}
		if err := gateway.Check(cfg); err != nil {
			return err
		}
		_, err = fmt.Printf("The settings are valid: clients on %s, HTTP on %s.\n", cfg.Listen, cfg.HTTP)
		if cfg.Bucket.URL != "" && err == nil {
			_, err = fmt.Printf("The bucket %s and its credentials were not tried; a start does that.\n", strings.TrimSpace(cfg.Bucket.URL))
		}
		return err
	}
	cmd := &cobra.Command{Use: "config", Short: "Work with the server's settings", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(check)
	return cmd
}

// nearMisses leaves out the variables that hold the passwords of a state file.
func nearMisses(cfg *config.Config) []string {
	warnings := config.NearMisses(os.Environ())
	if len(warnings) == 0 || cfg.Apply == "" {
		return warnings
	}
	file, err := statefile.Read(cfg.Apply)
	if err != nil {
		return warnings
	}
	return config.NearMisses(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(file.Variables(), name)
	}))
}

func warnOfNearMisses(cfg *config.Config) {
	for _, warning := range nearMisses(cfg) {
		fmt.Fprintln(os.Stderr, "sluice: warning:", warning)
	}
}
