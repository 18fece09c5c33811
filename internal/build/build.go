// Package build says which release of Sluice is running.
package build

import "runtime/debug"

const module = "github.com/sluice/sluice"

// version is set by the linker for releases.
var version string

// Version returns the release, also in a program that embeds the server.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				return m.Version
			}
		}
	}
	return "(devel)"
}
