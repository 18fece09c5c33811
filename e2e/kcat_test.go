//go:build interop

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func kcat(t *testing.T, s *harness.Server, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(harness.Context(t), "kcat", append([]string{"-b", s.Addr}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kcat %v: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

func TestKcat(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	kcat(t, s, "one\ntwo\n", "-P", "-t", "greetings")
	if got := kcat(t, s, "", "-L"); !strings.Contains(got, `topic "greetings" with 1 partitions`) || !strings.Contains(got, "broker 1 at "+s.Addr) {
		t.Fatalf("metadata:\n%s", got)
	}
	if got := kcat(t, s, "", "-G", "readers", "-o", "beginning", "-e", "greetings"); got != "one\ntwo\n" {
		t.Fatalf("the group read %q", got)
	}
	kcat(t, s, "three\n", "-P", "-t", "greetings")
	if got := kcat(t, s, "", "-G", "readers", "-e", "greetings"); got != "three\n" {
		t.Fatalf("the group resumed with %q", got)
	}
}
