//go:build interop

package ephemeral

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/install"
	"github.com/sluice/sluice/e2e/internal/orphan"
)

const confluentKafka = "confluent-kafka==2.16.2"

func python(t *testing.T, requirements ...string) (interpreter string) {
	t.Helper()
	interpreter, err := install.Python(t.Context(), "python-recipes", strings.Join(requirements, "\n"))
	must(t, err)
	return interpreter
}

// javaLibraries returns a class path with Kafka's client and JUnit.
func javaLibraries(t *testing.T) string {
	t.Helper()
	pom, err := os.ReadFile("testdata/pom.xml")
	must(t, err)
	classpath, err := install.Maven(t.Context(), "junit", string(pom))
	must(t, err)
	return classpath
}

// kafkaJS returns the variable with which Node finds that client.
func kafkaJS(t *testing.T) string {
	t.Helper()
	modules, err := install.Node(t.Context(), "kafkajs-recipes", `{"private": true, "dependencies": {"kafkajs": "2.2.4"}}`)
	must(t, err)
	return "NODE_PATH=" + modules
}

// run returns a program's standard output. It finds the binary on its PATH, and uses no proxy.
func run(t *testing.T, dir string, patience time.Duration, args ...string) string {
	t.Helper()
	binary, err := harness.Binary()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // It may have things to clear up.
	cmd.Env = append(harness.Environ(), "no_proxy=*", "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	orphan.Prevent(cmd)
	got := harness.Run(t, cmd, "")
	if got.Code != 0 {
		t.Fatalf("%v ended with %d:\n%s\n%s", args, got.Code, got.Stdout, got.Stderr)
	}
	return got.Stdout
}
