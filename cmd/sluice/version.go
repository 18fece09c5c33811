package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/build"
	"github.com/sluice/sluice/store"
)

type release struct {
	Version    string `json:"version"`
	DataFormat int    `json:"data_format"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func describeBuild() release {
	return release{build.Version(), store.FormatVersion, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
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
