package statefile

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// password is every user's, unless a test says otherwise.
const password = "pass"

// sample has every kind of entry.
var sample, _ = filepath.Abs("testdata/state.toml")

var passwords = []string{"SLUICE_PASSWORD=" + password, "SLUICE_NEW_PASSWORD=" + password, "ALICE_PASSWORD=" + password}

// server runs commands as one user, or as none if logins are off.
type server struct {
	*harness.Server
	t    *testing.T
	user string
	env  []string
}

func start(t *testing.T, args ...string) server {
	opts := harness.Options{Args: args, Env: append([]string{"SLUICE_ADMIN_PASSWORD=" + password}, passwords...)}
	return server{Server: harness.Start(t, opts), t: t, user: "admin"}
}

func startWithoutLogins(t *testing.T, args ...string) server {
	return server{Server: harness.Start(t, harness.Options{Args: args}), t: t}
}

// onBothEngines gives a test a way to start empty servers.
func onBothEngines(t *testing.T, test func(t *testing.T, start func(args ...string) server)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, func(args ...string) server { return start(t, args...) })
	})
	t.Run("upstream", func(t *testing.T) {
		t.Parallel()
		test(t, func(args ...string) server {
			cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(cluster.Close)
			return start(t, append(args, "--upstream", strings.Join(cluster.ListenAddrs(), ","))...)
		})
	})
}

func (s server) as(user string, env ...string) server {
	s.user, s.env = user, env
	return s
}

// try runs a command, whose words are parted by spaces.
func (s server) try(stdin, command string) harness.Outcome {
	s.t.Helper()
	env := slices.Concat(passwords, []string{"SLUICE_USER=" + s.user}, s.env)
	return harness.Run(s.t, s.Command(s.t, env, append(strings.Fields(command), "--timeout", harness.Patience.String())...), stdin)
}

// expect checks a command's exit code and what it says, and returns its standard output.
func (s server) expect(code int, command string, words ...string) string {
	s.t.Helper()
	out := s.try("", command)
	if out.Code != code {
		s.t.Fatalf("%s: got %+v, want code %d", command, out, code)
	}
	contains(s.t, out.Stdout+out.Stderr, words...)
	return out.Stdout
}

func (s server) run(command string, words ...string) string {
	s.t.Helper()
	return s.expect(0, command, words...)
}

// http takes a method and a path, which must succeed.
func (s server) http(request, body string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(harness.Context(s.t), method, "http://"+s.HTTPAddr+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.SetBasicAuth(s.user, password)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %d %s %v", request, resp.StatusCode, answer, err)
	}
	return string(answer)
}

func (s server) register(subject, schema string) {
	s.t.Helper()
	s.http("POST /subjects/"+subject+"/versions", fmt.Sprintf(`{"schema": %q}`, schema))
}

// file returns the path of a new file.
func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "state.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Fatalf("got %s\nwant %q in it", got, want)
		}
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}
