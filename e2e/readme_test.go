//go:build interop

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/orphan"
)

// runIsolated runs a script with a loopback of its own, where the default ports
// are free, and ends every process that it leaves behind.
func runIsolated(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", "--pid", "--kill-child", "bash", "-euc", "ip link set lo up\n"+script)
	cmd.Dir, cmd.Env = dir, append(harness.Environ(), env...)
	orphan.Prevent(cmd)
	got := harness.Run(t, cmd, "")
	if got.Code != 0 {
		t.Fatalf("%s\n%+v", script, got)
	}
	return got.Stdout
}

// readmeBlocks returns the README's shell commands.
func readmeBlocks(t *testing.T) (blocks []string) {
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// quickStart returns the README's commands that install, serve, and write and read a record.
func quickStart(t *testing.T) (install, serve, use string) {
	blocks := readmeBlocks(t)
	install, serve, _ = strings.Cut(blocks[0], "\n")
	return install, serve, blocks[1]
}

// serveAndUse runs two scripts in dir as if in two terminals, with the binary in bin.
func serveAndUse(t *testing.T, dir, bin, serve, use string) string {
	script := "(\n" + serve + "\n) >/dev/null &\nfor _ in {1..600}; do sluice health && break; sleep 0.1; done\n" + use
	return runIsolated(t, dir, script, "PATH="+bin+":"+os.Getenv("PATH"))
}

// mainJob runs the quick start in an empty directory.
func mainJob(t *testing.T, bin string) {
	_, serve, use := quickStart(t)
	if got := serveAndUse(t, t.TempDir(), bin, serve, use); got != "hello\n" {
		t.Fatalf("the quick start printed %q", got)
	}
}

func TestQuickStartForTests(t *testing.T) {
	binary, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"kafka.toml": "[[topics]]\nname = 'orders'\nseed = 'orders.txt'\n", "orders.txt": "first\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	serve, use, _ := strings.Cut(readmeBlocks(t)[3], "\n")
	got := serveAndUse(t, dir, filepath.Dir(binary), serve, "echo second | sluice produce orders\n"+use+use)
	if got != "first\nsecond\nfirst\n" {
		t.Fatalf("before and after a reset, the topic held %q", got)
	}
}

func TestQuickStartFromAFreshClone(t *testing.T) {
	install, _, _ := quickStart(t)
	clone, bin := t.TempDir(), t.TempDir()
	runIsolated(t, "..", `git clone --quiet . "$CLONE"; cd "$CLONE"`+"\n"+install, "CLONE="+clone, "GOBIN="+bin)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	mainJob(t, bin)
}

func TestReleaseArchive(t *testing.T) {
	dist, name := t.TempDir(), "sluice-v0-"+runtime.GOOS+"-"+runtime.GOARCH
	runIsolated(t, "..", `make dist VERSION=v0 DIST="$OUT" PLATFORMS=`+runtime.GOOS+"/"+runtime.GOARCH, "OUT="+dist)
	archive, _ := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
	if sums, _ := os.ReadFile(filepath.Join(dist, "SHA256SUMS")); string(sums) != fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name) {
		t.Fatalf("SHA256SUMS holds %q", sums)
	}
	if got := runIsolated(t, dist, "tar xzf *.tar.gz; "+name+"/sluice version"); !strings.HasPrefix(got, "sluice v0,") {
		t.Fatalf("the version is %q", got)
	}
	mainJob(t, filepath.Join(dist, name))
}
