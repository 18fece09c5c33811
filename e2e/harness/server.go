package harness

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/internal/orphan"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 90 * time.Second

// Options say how to run a server. The zero value gives the defaults on free ports.
type Options struct {
	// Binary, if set, is run in place of one built from this tree.
	Binary string
	// Args follow "serve" and the harness's own flags, and so override them.
	Args []string
	// Env holds NAME=value pairs.
	Env []string
	// Config, if set, is the text of a config file.
	Config string
	// Wrapper is a command that runs the binary, such as prlimit.
	Wrapper []string
	// PatientGroups keeps the default delay before a classic group's first rebalance.
	PatientGroups bool
	// Ephemeral gives the server --ephemeral in place of a data directory.
	Ephemeral bool
}

func (o Options) binary() (string, error) {
	if o.Binary != "" {
		return o.Binary, nil
	}
	return Binary()
}

// haste saves each new group three seconds. A gateway to a cluster refuses the setting.
func (o Options) haste() []string {
	if o.PatientGroups || o.Ephemeral || strings.Contains(strings.ToLower(fmt.Sprint(o.Args, o.Env, o.Config)), "upstream") {
		return nil
	}
	return []string{"SLUICE_GROUPS_INITIAL_REBALANCE_DELAY=0s"}
}

// Server is a sluice process. It keeps its ports and its data across restarts.
type Server struct {
	// Addr is for Kafka and native clients.
	Addr, HTTPAddr string
	DataDir        string
	// Options apply to the next start.
	Options Options

	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
	log    logBuffer
}

// Start runs a server until the test ends. The test fails if the server does
// not then stop cleanly, or has reported a race or a panic.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	s, err := Launch(t.TempDir(), opts)
	if err != nil {
		t.Fatal(err)
	}
	s.stopWith(t)
	return s
}

func (s *Server) stopWith(t testing.TB) {
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
		log := s.Log()
		if t.Failed() {
			t.Logf("the server's log ends:\n%s", log[max(len(log)-8000, 0):])
		}
	})
}

// Launch runs a server with its files under dir, until Stop or Kill.
func Launch(dir string, opts Options) (*Server, error) {
	s := &Server{dir: dir, DataDir: filepath.Join(dir, "data"), Options: opts}
	return s, s.Resume()
}

var servingLine = regexp.MustCompile(`msg=serving listen=(\S+) http=(\S+)`)

// Resume starts a server that is not running, and waits until it serves.
func (s *Server) Resume() (err error) {
	// Between two runs, another socket may hold one of the ports for a moment.
	deadline := time.Now().Add(Patience)
	for {
		if err = s.run(); err == nil || s.Addr == "" || !strings.Contains(err.Error(), "already in use") || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Spawn starts a server that is not running, and does not wait for it.
func (s *Server) Spawn() error {
	binary, err := s.Options.binary()
	if err != nil {
		return err
	}
	args := []string{binary, "serve", "--listen", cmp.Or(s.Addr, "127.0.0.1:0"), "--http", cmp.Or(s.HTTPAddr, "127.0.0.1:0")}
	if s.Options.Ephemeral {
		args = append(args, "--ephemeral")
	} else {
		args = append(args, "--data-dir", s.DataDir)
	}
	if s.Options.Config != "" {
		path := filepath.Join(s.dir, "sluice.toml")
		if err := os.WriteFile(path, []byte(s.Options.Config), 0o600); err != nil {
			return err
		}
		args = append(args, "--config", path)
	}
	args = slices.Concat(s.Options.Wrapper, args, s.Options.Args)
	cmd, exited := exec.Command(args[0], args[1:]...), make(chan struct{})
	cmd.Env, cmd.Stderr = slices.Concat(Environ(), s.Options.haste(), s.Options.Env), &s.log
	orphan.Prevent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop looks at the outcome.
		close(exited)
	}()
	return nil
}

func (s *Server) run() error {
	from := len(s.Log())
	if err := s.Spawn(); err != nil {
		return err
	}
	cmd, exited := s.cmd, s.exited
	deadline := time.After(Patience)
	for {
		if found := servingLine.FindStringSubmatch(s.Log()[from:]); found != nil {
			if s.Addr == "" {
				s.Addr, s.HTTPAddr = found[1], strings.Trim(found[2], `"`)
			}
			return nil
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-exited:
			s.cmd = nil
			return fmt.Errorf("the server ended with %v: %s", cmd.ProcessState, s.Log()[from:])
		case <-deadline:
			s.Kill()
			return fmt.Errorf("the server did not start: %s", s.Log()[from:])
		}
	}
}

// Environ is this process's environment, without any setting or profile of Sluice's.
func Environ() []string {
	ours := func(v string) bool { return strings.HasPrefix(v, "SLUICE_") }
	return append(slices.DeleteFunc(os.Environ(), ours), "GORACE=atexit_sleep_ms=0", "SLUICE_PROFILE_DIR="+filepath.Join(os.DevNull, "profiles"))
}

// Process returns the running process.
func (s *Server) Process() *os.Process { return s.cmd.Process }

// Kill ends the server with SIGKILL, if it is running.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		<-s.exited
		s.cmd = nil
	}
}

// Crash kills the server and starts it again.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	s.Kill()
	if err := s.Resume(); err != nil {
		t.Fatal(err)
	}
}

// Restart stops the server cleanly and starts it again.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := s.Resume(); err != nil {
		t.Fatal(err)
	}
}

// Stop ends the server with SIGTERM, if it is running. It reports an unclean
// exit, and any race or panic in the log.
func (s *Server) Stop() (err error) {
	if cmd := s.cmd; cmd != nil {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		select {
		case <-s.exited:
		case <-time.After(Patience):
			_ = cmd.Process.Signal(syscall.SIGQUIT) // For the stacks.
			<-s.exited
		}
		s.cmd = nil
		if !cmd.ProcessState.Success() {
			err = fmt.Errorf("the server ended with %v", cmd.ProcessState)
		}
	}
	log := s.Log()
	for _, sign := range []string{"WARNING: DATA RACE", "panic", "fatal error:", "SIGQUIT"} {
		if i := strings.Index(log, sign); i >= 0 {
			return errors.Join(err, fmt.Errorf("the server reported:\n%s", log[i:min(i+8000, len(log))]))
		}
	}
	return err
}

// Log returns what all runs have written to standard error.
func (s *Server) Log() string { return s.log.String() }

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
