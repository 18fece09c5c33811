package harness

import (
	"os/exec"
	"strings"
	"testing"
)

// Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Command returns the binary as a client of the server. Env adds NAME=value pairs.
func (s *Server) Command(t testing.TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := Binary()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(Context(t), binary, args...)
	cmd.Env = append(append(Environ(), "SLUICE_SERVER="+s.Addr, "SLUICE_URL=http://"+s.HTTPAddr), env...)
	return cmd
}

// Run runs a command to its end, with that standard input.
func Run(t testing.TB, cmd *exec.Cmd, stdin string) Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
