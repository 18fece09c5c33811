package security

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/internal/greeting"
)

// exits runs a command line with no variables but env, and checks its code and a part of its output.
func (s *server) exits(env []string, stdin, line string, code int, part string) harness.Outcome {
	s.t.Helper()
	cmd := s.Command(s.t, nil, strings.Fields(line)...)
	cmd.Env = append(harness.Environ(), env...)
	got := harness.Run(s.t, cmd, stdin)
	if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, part) {
		s.t.Errorf("sluice %s: %+v; want code %d and %q", line, got, code, part)
	}
	return got
}

func TestEveryCommandNamesAConnectionsFaultAlike(t *testing.T) {
	t.Parallel()
	a, stranger := newAuthority(t), newAuthority(t)
	s, strict := startTLS(t, a, "", ", require_client_cert = true")
	plain := harness.Start(t, harness.Options{})
	_, strictPort, _ := net.SplitHostPort(strict)
	ca := " --tls-ca " + a.dir + "/ca.pem"
	for _, c := range []struct {
		flags, words string
		code         int
	}{
		{strict, "speaks TLS, and this command does not", harness.ExitUnreachable},
		{plain.Addr + " --tls", "does not speak TLS", harness.ExitUnreachable},
		{strict + " --tls", "is not trusted", harness.ExitUnreachable},
		{"localhost:" + strictPort + ca, "is for another name", harness.ExitUnreachable},
		{strict + ca, "needs a client certificate", harness.ExitDenied},
		{strict + ca + " --tls-cert " + stranger.dir + "/cert.pem --tls-key " + stranger.dir + "/key.pem", "does not accept the client certificate", harness.ExitDenied},
		{plain.HTTPAddr, "is an HTTP port", harness.ExitUnreachable},
		{s.HTTPAddr + ca, "is an HTTP port", harness.ExitUnreachable},
	} {
		for _, command := range []string{"topic list", "produce t", "consume t", "schema list"} {
			s.exits(nil, "", command+" --server "+c.flags, c.code, c.words)
		}
	}
	for _, line := range []string{"topic list --server " + s.Addr, "produce t --server " + s.Addr, "schema list --server " + s.Addr + ca} {
		s.exits(nil, "", line, harness.ExitDenied, "the server needs a login")
	}
	for _, command := range []string{"topic list", "consume t"} {
		s.exits([]string{"SLUICE_PASSWORD=x"}, "", command+" --user u --server "+plain.Addr, harness.ExitDenied, "takes no login")
	}
	for url, words := range map[string]string{
		"http://" + plain.Addr: "is a port for Kafka clients", "https://" + plain.HTTPAddr: "does not speak TLS",
		"http://" + s.HTTPAddr: "speaks TLS, and this command does not", "https://" + s.HTTPAddr: "is not trusted",
	} {
		s.exits(nil, "", "schema list --url "+url, harness.ExitUnreachable, words)
	}
	check(t, plain.Stop())
	for _, line := range []string{"consume t --server " + plain.Addr, "schema list --server " + plain.Addr, "schema list --url " + plain.HTTPAddr} {
		s.exits(nil, "", line, harness.ExitUnreachable, "no server answers")
	}

	kafka := fakeBroker(t, nil)
	s.exits(nil, "", "produce t --server "+kafka, harness.ExitUnreachable, "is a Kafka broker")
	s.exits([]string{"SLUICE_PASSWORD=x"}, "", "schema list --user u --server "+kafka, harness.ExitUsage, "give that with --url")
}

// fakeBroker answers ApiVersions, and hangs up on anything else as Kafka does on a native request.
func fakeBroker(t *testing.T, says *greeting.Greeting) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	resp := &kmsg.ApiVersionsResponse{Version: 3}
	if says != nil {
		says.AddTo(resp)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			head := make([]byte, 12) // The length, key, version and correlation id.
			if _, err := io.ReadFull(conn, head); err == nil && head[4] == 0 {
				body := resp.AppendTo(head[8:])
				_, _ = conn.Write(append([]byte{0, 0, 0, byte(len(body))}, body...))
				_, _ = io.Copy(io.Discard, conn)
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestNoLoginGoesToAnHTTPPortThatIsNotTheServers(t *testing.T) {
	t.Parallel()
	var requests, logins atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		logins.Add(int32(len(r.Header["Authorization"])))
	}))
	defer other.Close()
	_, port, _ := net.SplitHostPort(other.Listener.Addr().String())

	// This is a server in a container, whose HTTP port is another program's on the host.
	mapped := fakeBroker(t, &greeting.Greeting{HTTPPort: port, Fingerprint: greeting.Fingerprint("ours")})
	s := &server{t: t, Server: new(harness.Server)}
	s.exits([]string{"SLUICE_PASSWORD=secret"}, "", "schema list --user u --server "+mapped, harness.ExitUnreachable, "another server answers")
	equal(t, requests.Load(), 1)
	equal(t, logins.Load(), 0)
}

func TestSchemaCommandsNeedTLSOnlyIfHTTPHasIt(t *testing.T) {
	t.Parallel()
	s, secure := startKafkaTLS(t, newAuthority(t), "", "")
	s.addUser("bob", onTopic(describe, "orders"))
	bob := []string{"SLUICE_USER=bob", "SLUICE_PASSWORD=" + password("bob"), "SLUICE_SERVER=" + secure}
	s.exits(bob, "", "schema list", 0, "SUBJECT")
	s.exits(bob, "", "topic list", harness.ExitUnreachable, "speaks TLS")
}

func TestProfiles(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	s, secure := startTLS(t, a, "", "")
	s.createTopics("orders")
	s.addUser("bob", onTopic(describe, "orders"))
	dir := filepath.Join(t.TempDir(), "profiles")
	env := func(more ...string) []string { return append(more, "SLUICE_PROFILE_DIR="+dir) }

	s.exits(env(), password("admin"), "profile set prod --server "+secure+" --tls-ca "+a.dir+"/ca.pem --user admin --password-file -", 0, "Saved")
	s.exits(env(), "", "topic list --profile prod", 0, "orders")
	s.exits(env("SLUICE_PROFILE=prod"), "", "schema list", 0, "SUBJECT")
	s.exits(env(), "", "topic list --profile absent", harness.ExitNotFound, "absent")
	s.exits(env(), "", "profile use prod", 0, "")
	for path, want := range map[string]os.FileMode{dir: 0o700, dir + "/prod.toml": 0o600} {
		info, err := os.Stat(path)
		check(t, err)
		equal(t, info.Mode().Perm(), want)
	}
	for _, line := range []string{"profile show", "profile show prod --json", "profile list", "topic list --help"} {
		if got := s.exits(env(), "", line, 0, ""); strings.Contains(got.Stdout+got.Stderr, "sécret") {
			t.Errorf("sluice %s printed the password", line)
		}
	}

	// A variable beats the current profile, but not one that the command line names.
	bob := env("SLUICE_USER=bob", "SLUICE_PASSWORD="+password("bob"))
	s.exits(bob, "", "topic list --json", 0, `"size":null`)
	s.exits(bob, "", "topic list --json --profile prod", 0, `"size":0`)
	equal(t, s.exits(env(), "", "audit --by bob --result denied", 0, "").Stdout, "")
	// The same server under another address does not get the password.
	s.exits(env(), "", "topic list --server "+s.Addr, harness.ExitDenied, "is for another server")
	s.exits(env("SLUICE_SERVER="+s.Addr), "", "consume orders", harness.ExitDenied, "is for another server")
	s.exits(env(), "", "schema list --url https://"+s.HTTPAddr, harness.ExitDenied, "is for another --url")
	s.exits(env("SLUICE_URL=https://"+s.HTTPAddr), "", "consume orders", 0, "")
	s.exits(env(), "", "profile set prod --server "+s.Addr, 0, "keeps nothing")
	s.exits(env(), "", "topic list", harness.ExitDenied, "needs a login")

	shared := t.TempDir()
	check(t, os.Chmod(shared, 0o755))
	s.exits([]string{"SLUICE_PROFILE_DIR=" + shared}, "", "profile set p --server "+s.Addr, 0, "Saved")
	info, err := os.Stat(shared)
	check(t, err)
	equal(t, info.Mode().Perm(), os.FileMode(0o755))

	byHand := filepath.Join(dir, "hand.toml")
	text := "\ufeff# Saved on Windows\r\n\r\nServer = '" + s.Addr + "'\r\nuser = 'admin'\r\npassword = '" + password("admin") + "'\r\n"
	check(t, os.WriteFile(byHand, []byte(text), 0o600))
	s.exits(env(), "", "topic list --profile hand", 0, "orders")
	check(t, os.Chmod(byHand, 0o644))
	s.exits(env(), "", "topic list --profile hand", harness.ExitFailure, "chmod 600")
	check(t, os.WriteFile(byHand, []byte("password = hunter2\n"), 0o600))
	if got := s.exits(env(), "", "profile list", harness.ExitFailure, "line 1"); strings.Contains(got.Stderr, "hunter2") {
		t.Errorf("the error quotes the file: %s", got.Stderr)
	}
	s.exits(env(), "", "profile set ../x --server "+s.Addr, harness.ExitUsage, "cannot name a profile")
	s.exits(env(), "", "profile set "+strings.Repeat("x", 65)+" --server "+s.Addr, harness.ExitUsage, "cannot name a profile")
	s.exits(env(), "", "profile delete prod", 0, "Deleted")
	s.exits(env(), "", "profile show", harness.ExitNotFound, "none is in use")
}
