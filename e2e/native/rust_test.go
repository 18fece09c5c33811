//go:build interop

package native

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestRustCrates(t *testing.T) {
	cache, err := os.UserCacheDir()
	check(t, err)
	// Cargo writes a lock file beside the manifest, so it gets a copy.
	dir, target := t.TempDir(), filepath.Join(cache, "sluice", "cargo-target")
	check(t, os.CopyFS(dir, os.DirFS("testdata/rust")))
	run(t, dir, nil, "cargo", "build", "--quiet", "--target-dir", target)
	for _, mode := range []string{"client", "resilient", "logins", "protocol"} {
		t.Run(mode, func(t *testing.T) {
			var opts harness.Options
			if mode == "logins" {
				opts.Env = []string{"SLUICE_ADMIN_PASSWORD=pässword"}
			}
			s := harness.Start(t, opts)
			equal(t, run(t, dir, nil, filepath.Join(target, "debug", "native-interop"), mode, s.Addr), "passed\n")
		})
	}
}
