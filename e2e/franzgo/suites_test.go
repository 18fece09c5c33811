//go:build interop

package franzgo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/orphan"
	"github.com/sluice/sluice/e2e/oracle"
)

// leftOut matches the tests that need OAuth, and those that TestSCRAM runs.
const leftOut = `^Test(SCRAMAuth.*|OAuthAuth)$`

// skipsItself is the one test that may. It does so against Kafka 4.4 too, which
// also lists Produce v0 to v2.
const skipsItself = "TestIssueProduceBrokerTooOldFailsRecords"

func TestMain(m *testing.M) { harness.Main(m) }

func TestSuites(t *testing.T) {
	for _, name := range []string{"kgo", "kadm"} {
		t.Run(name, func(t *testing.T) {
			runSuite(t, "github.com/twmb/franz-go/pkg/"+name, harness.Start(t, harness.Options{}), "-skip="+leftOut)
		})
	}
}

func TestSuiteThroughTheGatewayToKafka(t *testing.T) {
	cluster := oracle.Start(t, oracle.Options{Brokers: 3})
	runSuite(t, "github.com/twmb/franz-go/pkg/kgo", harness.Start(t, harness.Options{Args: []string{"--upstream", cluster.Bootstrap()}}), "-skip="+leftOut)
}

func TestSCRAM(t *testing.T) {
	server := harness.Start(t, harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD=secret"}})
	for _, bits := range []string{"256", "512"} {
		runSuite(t, "github.com/twmb/franz-go/pkg/kgo", harness.Start(t, harness.Options{}), "-run=^TestSCRAMAuth",
			"KGO_TEST_SCRAM_SEEDS="+server.Addr, "KGO_TEST_SCRAM=admin:secret:"+bits)
	}
}

func runSuite(t *testing.T, pkg string, server *harness.Server, selection string, env ...string) {
	runSuiteIn(t, goList(t, pkg, "{{.Dir}}"), server, selection, env...)
}

func goList(t *testing.T, pkg, format string) string {
	out, err := exec.Command("go", "list", "-f", format, pkg).Output()
	if err != nil {
		t.Fatalf("find %s: %v", pkg, err)
	}
	return strings.TrimSpace(string(out))
}

func runSuiteIn(t *testing.T, dir string, server *harness.Server, selection string, env ...string) {
	// In its own directory, a suite is built with its own module's dependencies.
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-timeout=20m", selection, ".")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "KGO_SEEDS="+server.Addr, "KGO_TEST_RF=1", "KGO_TEST_RECORDS="+cmp.Or(os.Getenv("KGO_TEST_RECORDS"), "100000"))
	cmd.Env = append(cmd.Env, env...)
	orphan.Prevent(cmd)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, runErr := cmd.Output()

	passed, output := 0, map[string][]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var event struct{ Action, Test, Output string }
		if err := decoder.Decode(&event); err != nil {
			t.Fatal(err)
		}
		lines := output[event.Test]
		switch event.Action {
		case "output", "build-output":
			output[event.Test] = append(lines, event.Output)
		case "fail", "skip":
			if event.Action == "skip" && event.Test == skipsItself {
				continue
			}
			t.Errorf("%s %s:\n%s", event.Action, event.Test, strings.Join(lines[max(len(lines)-30, 0):], ""))
		case "pass":
			if event.Test != "" && !strings.Contains(event.Test, "/") {
				passed++
			}
		}
	}
	if runErr != nil || passed == 0 {
		t.Errorf("go test: %v\n%s", runErr, &stderr)
	}
	t.Logf("%d tests passed", passed)
}
