package native

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, &stderr)
	}
	return string(out)
}

func TestTheDocumentedProgramRunsFromAnotherModule(t *testing.T) {
	const module = "github.com/sluice/sluice"
	s, dir := start(t), t.TempDir()
	root, err := filepath.Abs("../..")
	check(t, err)
	page, err := os.ReadFile(filepath.Join(root, "docs", "go-sdk.md"))
	check(t, err)
	_, program, _ := strings.Cut(string(page), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o644))
	// With these checksums at hand, Go asks no checksum database.
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o644))

	offline := []string{"GOFLAGS=-mod=mod", "GOPROXY=off", "GOWORK=off"}
	run(t, dir, offline, "go", "mod", "init", "example.com/user")
	run(t, dir, offline, "go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	equal(t, run(t, dir, offline, "go", "run", ".", s.Addr), "hello\n")
	modules := strings.Fields(run(t, dir, offline, "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", module+"/client"))
	slices.Sort(modules)
	equal(t, slices.Compact(modules), []string{
		"github.com/klauspost/compress", "github.com/pierrec/lz4/v4", module, "github.com/twmb/franz-go", "github.com/twmb/franz-go/pkg/kmsg",
	})
}
