package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/config"
)

// addConfigFlags gives cmd the server's flags, and returns a function that loads
// and validates the configuration once they are parsed.
func addConfigFlags(cmd *cobra.Command) func() (config.Config, error) {
	flags, given := cmd.Flags(), config.Default()
	path := flags.String("config", "", "TOML `file` of settings")
	flags.StringVar(&given.Listen, "listen", given.Listen, "`address` for Kafka and native clients")
	flags.StringVar(&given.HTTP, "http", given.HTTP, "`address` for health checks, metrics, the console and schemas, or \"off\"")
	flags.StringVar(&given.DataDir, "data-dir", given.DataDir, "`directory` for the embedded engine's files")
	flags.StringVar(&given.Advertise, "advertise", "", "`address` that clients are told to dial (default: the one they arrived on)")
	flags.StringSliceVar(&given.Upstream, "upstream", nil, "bootstrap `addresses` of a Kafka cluster, in place of the embedded engine")
	flags.BoolVar(&given.AllowAnonymous, "allow-anonymous", false, "listen beyond loopback without logins")

	return func() (config.Config, error) {
		c, err := config.Load(cmp.Or(*path, os.Getenv(config.EnvPrefix+"CONFIG")), os.Environ())
		if err != nil {
			return c, err
		}
		for name, take := range map[string]func(){
			"listen":          func() { c.Listen = given.Listen },
			"http":            func() { c.HTTP = given.HTTP },
			"data-dir":        func() { c.DataDir = given.DataDir },
			"advertise":       func() { c.Advertise = given.Advertise },
			"upstream":        func() { c.Upstream = given.Upstream },
			"allow-anonymous": func() { c.AllowAnonymous = given.AllowAnonymous },
		} {
			if flags.Changed(name) {
				take()
			}
		}
		return c, c.Validate()
	}
}

// addDataDirFlags is addConfigFlags for a command that needs only the data directory.
func addDataDirFlags(cmd *cobra.Command) func() (string, error) {
	path := cmd.Flags().String("config", "", "TOML `file` of settings")
	dir := cmd.Flags().String("data-dir", config.Default().DataDir, "`directory` of the embedded engine's files")
	return func() (string, error) {
		if cmd.Flags().Changed("data-dir") {
			return *dir, nil
		}
		c, err := config.Load(cmp.Or(*path, os.Getenv(config.EnvPrefix+"CONFIG")), os.Environ())
		return c.DataDir, err
	}
}
