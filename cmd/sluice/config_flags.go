package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/cli"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/internal/paths"
)

// addConfigFlags gives cmd the server's flags, and returns a function that loads
// and validates the configuration once they are parsed.
func addConfigFlags(cmd *cobra.Command) func() (config.Config, error) {
	flags, given := cmd.Flags(), config.Default()
	flags.String("config", "", "TOML `file` of settings")
	flags.StringVar(&given.Listen, "listen", given.Listen, "`address` for Kafka and native clients")
	flags.StringVar(&given.HTTP, "http", given.HTTP, "`address` for health checks, metrics, the console and schemas, or \"off\"")
	flags.StringVar(&given.DataDir, "data-dir", given.DataDir, "`directory` for the embedded engine's files")
	flags.Bool("ephemeral", false, "keep the data only in memory, for tests, and take \"sluice reset\"")
	flags.StringVar(&given.Advertise, "advertise", "", "`address` that clients are told to dial (default: the one they arrived on)")
	flags.StringSliceVar(&given.Upstream, "upstream", nil, "bootstrap `addresses` of a Kafka cluster, in place of the embedded engine")
	flags.StringVar(&given.Bucket.URL, "bucket", "", "`URL` of a second copy of the data, as s3://NAME/PREFIX")
	flags.BoolVar(&given.Bucket.Failover, "failover", false, "follow the server that leads on the bucket, and take over when it stops")
	flags.StringVar(&given.Apply, "apply", "", "state `file` to apply before serving, as \"sluice apply\" would")
	flags.BoolVar(&given.AllowAnonymous, "allow-anonymous", false, "listen beyond loopback without logins")

	return func() (config.Config, error) {
		if err := checkPathFlags(cmd); err != nil {
			return config.Config{}, err
		}
		c, err := loadConfig(cmd)
		if err != nil {
			return c, err
		}
		for name, take := range map[string]func(){
			"listen":          func() { c.Listen = given.Listen },
			"http":            func() { c.HTTP = given.HTTP },
			"data-dir":        func() { c.DataDir = given.DataDir },
			"advertise":       func() { c.Advertise = given.Advertise },
			"upstream":        func() { c.Upstream = given.Upstream },
			"bucket":          func() { c.Bucket.URL = given.Bucket.URL },
			"failover":        func() { c.Bucket.Failover = given.Bucket.Failover },
			"apply":           func() { c.Apply = given.Apply },
			"allow-anonymous": func() { c.AllowAnonymous = given.AllowAnonymous },
		} {
			if flags.Changed(name) {
				take()
			}
		}
		if c.Ephemeral && flags.Changed("data-dir") {
			return c, cli.Usage(errors.New("--ephemeral (or SLUICE_EPHEMERAL) keeps nothing, so it has no use for --data-dir; remove one of them"))
		}
		err = errors.Join(c.Validate(), embedded.CheckConfig(&c))
		return c, err
	}
}

// addDataDirFlags is addConfigFlags for a command that needs only the data directory.
func addDataDirFlags(cmd *cobra.Command) func() (string, error) {
	cmd.Flags().String("config", "", "TOML `file` of settings")
	dir := cmd.Flags().String("data-dir", config.Default().DataDir, "`directory` of the embedded engine's files")
	return func() (string, error) {
		if err := checkPathFlags(cmd); err != nil {
			return "", err
		}
		if cmd.Flags().Changed("data-dir") {
			return *dir, nil
		}
		c, err := loadConfig(cmd)
		if err != nil {
			return "", err
		}
		return c.DataDir, paths.CheckDirectory("data_dir", c.DataDir)
	}
}

// checkPathFlags checks --config, --apply, --data-dir and --bucket, if they were given.
func checkPathFlags(cmd *cobra.Command) error {
	var problems []error
	if f := cmd.Flag("config"); f.Changed {
		problems = append(problems, paths.CheckFile("--config", f.Value.String()))
	}
	if f := cmd.Flag("apply"); f != nil && f.Changed {
		problems = append(problems, paths.CheckFile("--apply", f.Value.String()))
	}
	if f := cmd.Flag("data-dir"); f != nil && f.Changed {
		problems = append(problems, paths.CheckDirectory("--data-dir", f.Value.String()))
	}
	// A script that lacks its variable must not start a server with no second copy.
	if f := cmd.Flag("bucket"); f != nil && f.Changed && f.Value.String() == "" {
		problems = append(problems, errors.New("--bucket is empty; it must be s3://NAME/PREFIX"))
	}
	return cli.Usage(errors.Join(problems...))
}

// loadConfig reads the file that --config or SLUICE_CONFIG names, if any, and the variables.
func loadConfig(cmd *cobra.Command) (config.Config, error) {
	const variable = config.EnvPrefix + "CONFIG"
	path := os.Getenv(variable)
	if f := cmd.Flag("config"); f.Changed {
		path = f.Value.String()
	} else if path != "" {
		if err := paths.CheckFile(variable, path); err != nil {
			return config.Config{}, err
		}
	}
	environ := os.Environ()
	// Load must know of this flag, since it changes a default. The last value of a variable counts.
	if f := cmd.Flag("ephemeral"); f != nil && f.Changed {
		environ = append(environ, config.EnvPrefix+"EPHEMERAL="+f.Value.String())
	}
	return config.Load(path, environ)
}
