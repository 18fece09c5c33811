package cli

import (
	"os"

	"github.com/spf13/cobra"
)

// fileFlag is a flag that names a file.
type fileFlag struct {
	name string
	// variable, if there is one, gives the default.
	variable string
	// check is one of those in package paths.
	check func(name, value string) error
	usage string
}

// addFileFlag gives the flag to cmd and its subcommands, and has checkFileFlags look at it.
func (a *app) addFileFlag(cmd *cobra.Command, path *string, f fileFlag) {
	flags := cmd.PersistentFlags()
	flags.StringVar(path, f.name, os.Getenv(f.variable), f.usage)
	a.fileChecks = append(a.fileChecks, func() error {
		switch {
		case flags.Changed(f.name):
			return f.check("--"+f.name, *path)
		case *path != "":
			return f.check(f.variable, *path)
		}
		return nil
	})
}

func (a *app) checkFileFlags() error {
	for _, check := range a.fileChecks {
		if err := check(); err != nil {
			return Usage(err)
		}
	}
	return nil
}
