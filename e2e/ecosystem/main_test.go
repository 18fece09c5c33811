//go:build interop

package ecosystem

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/install"
	"github.com/sluice/sluice/e2e/internal/orphan"
	"github.com/sluice/sluice/e2e/oracle"
)

func TestMain(m *testing.M) { harness.Main(m) }

// patience allows for a JVM that starts on a busy machine.
const patience = 5 * time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func testdata(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func jars(t *testing.T, name string) (classpath string) {
	t.Helper()
	classpath, err := install.Maven(t.Context(), name, testdata(name+".pom.xml"))
	if err != nil {
		t.Fatal(err)
	}
	return classpath
}

func java(classpath string, args ...string) *exec.Cmd {
	return exec.Command("java", slices.Concat(oracle.QuickJVM, []string{"-Dorg.slf4j.simpleLogger.showDateTime=true", "-cp", classpath}, args)...)
}

func tempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "settings.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func freeAddr() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

// output runs a command to its end.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%.200s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// daemon is a program that runs until it is stopped, or the test ends.
type daemon struct {
	t       *testing.T
	cmd     *exec.Cmd
	logPath string
	signal  os.Signal
	exited  chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *daemon {
	t.Helper()
	d := &daemon{t, cmd, filepath.Join(t.TempDir(), "log"), syscall.SIGKILL, make(chan struct{})}
	log := must(os.Create(d.logPath))
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	own := cmd.SysProcAttr
	orphan.Prevent(cmd)
	if own != nil && cmd.SysProcAttr != nil {
		cmd.SysProcAttr.Credential = own.Credential
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // await notices an early end.
		close(d.exited)
	}()
	t.Cleanup(func() {
		d.stop()
		if t.Failed() {
			log := d.log()
			t.Logf("the log of %s ends:\n%s", filepath.Base(cmd.Path), log[max(len(log)-12000, 0):])
		}
	})
	return d
}

func (d *daemon) stop() {
	_ = d.cmd.Process.Signal(d.signal) // It may have ended.
	<-d.exited
}

func (d *daemon) log() string { return string(must(os.ReadFile(d.logPath))) }

// await waits for something that the daemon brings about.
func (d *daemon) await(what string, done func() bool) {
	d.t.Helper()
	deadline := time.After(patience)
	for !done() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-d.exited:
			d.t.Fatalf("the program ended with %v before %s", d.cmd.ProcessState, what)
		case <-deadline:
			d.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (d *daemon) awaitLog(words string) {
	d.t.Helper()
	d.await("the words "+words, func() bool { return strings.Contains(d.log(), words) })
}

// arrived returns the records that a client has, or gets within a moment.
func arrived(t *testing.T, client *kgo.Client) []*kgo.Record {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	return client.PollFetches(ctx).Records()
}
