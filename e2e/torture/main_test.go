package torture

import (
	"os/exec"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sluice runs a subcommand, and returns all that it printed.
func sluice(t *testing.T, args ...string) (string, error) {
	t.Helper()
	binary, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(binary, args...)
	cmd.Env = harness.Environ()
	out, err := cmd.CombinedOutput()
	return string(out), err
}
