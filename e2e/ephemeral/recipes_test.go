//go:build interop

package ephemeral

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// namedBlock is a block of code whose first line is a comment with its file's name.
var namedBlock = regexp.MustCompile("(?s)```\\w+\n((?:#|//) (\\S+)\n.*?)```")

// project returns a directory with the files that the manual shows, and tests that use them.
// Each runs twice, and passes the second time only after a reset.
func project(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/recipes")))
	manual, err := os.ReadFile("../../docs/testing.md")
	must(t, err)
	for _, block := range namedBlock.FindAllSubmatch(manual, -1) {
		path := filepath.Join(dir, string(block[2]))
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, block[1], 0o600))
	}
	return dir
}

func expectOutput(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("the output lacks %q:\n%s", want, got)
	}
}

const pytest = "pytest==9.2.0"

func TestRecipeForPytest(t *testing.T) {
	t.Parallel()
	expectOutput(t, run(t, project(t), harness.Patience, python(t, pytest, confluentKafka), "-m", "pytest", "test_orders.py"), "2 passed")
}

func TestRecipeForJUnit(t *testing.T) {
	t.Parallel()
	dir, classpath := project(t), javaLibraries(t)+":."
	run(t, dir, harness.Patience, "javac", "-cp", classpath, "Sluice.java", "OrdersTest.java")
	got := run(t, dir, harness.Patience, "java", "-Xmx128m", "-cp", classpath, "org.junit.platform.console.ConsoleLauncher", "execute", "--select-class", "OrdersTest")
	expectOutput(t, got, "2 tests successful")
}

func TestRecipeForNode(t *testing.T) {
	t.Parallel()
	expectOutput(t, run(t, project(t), harness.Patience, "env", kafkaJS(t), "node", "--test", "--test-reporter=tap"), "# pass 2")
}

// TestImage needs root and podman. The script makes a network namespace, builds and checks
// the image, and runs the recipe against a podman socket of its own.
func TestImage(t *testing.T) {
	dir, interpreter := project(t), python(t, pytest, confluentKafka, "testcontainers==4.15.0")
	must(t, os.Rename(filepath.Join(dir, "test_orders.py"), filepath.Join(dir, "containers", "test_orders.py")))
	// Testcontainers takes a Docker host from the home directory before the one in its variable.
	// The PATH has no binary for the other recipe to start.
	recipe := []string{"env", "--chdir", dir, "HOME=" + dir, "PATH=" + dir, interpreter, "-m", "pytest", "--rootdir", dir, "containers"}
	expectOutput(t, run(t, "../..", 20*time.Minute, append([]string{"scripts/image-test"}, recipe...)...), "2 passed")
}
