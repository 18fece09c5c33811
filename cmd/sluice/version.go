package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/store"
)

// version is set by the linker for releases.
var version string

type build struct {
	Version    string `json:"version"`
	DataFormat int    `json:"data_format"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func describeBuild() build {
	b := build{version, store.FormatVersion, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
	}
	return b
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "use JSON, for scripts")
	cmd.RunE = func(*cobra.Command, []string) error {
		b := describeBuild()
		if *asJSON {
			return json.NewEncoder(os.Stdout).Encode(b)
		}
		_, err := fmt.Printf("sluice %s, data format %d, %s, %s\n", b.Version, b.DataFormat, b.Go, b.Platform)
		return err
	}
	return cmd
}
