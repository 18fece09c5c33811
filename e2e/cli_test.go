package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/e2e/harness"
)

// shell runs commands against one server. Arguments are split at spaces.
type shell struct {
	*harness.Server
	t   *testing.T
	env []string
}

func (s shell) pipe(stdin, line string) harness.Outcome {
	s.t.Helper()
	return harness.Run(s.t, s.Command(s.t, s.env, strings.Fields(line)...), stdin)
}

func (s shell) feed(stdin, line string) string {
	s.t.Helper()
	got := s.pipe(stdin, line)
	if got.Code != 0 {
		s.t.Fatalf("sluice %s: %+v", line, got)
	}
	return got.Stdout
}

// expect compares output with runs of white space aside.
func (s shell) expect(line, want string) {
	s.t.Helper()
	if got := strings.Join(strings.Fields(s.feed("", line)), " "); got != want {
		s.t.Fatalf("sluice %s printed\n%s\nwant\n%s", line, got, want)
	}
}

func (s shell) fails(stdin, line string, code int, message string) {
	s.t.Helper()
	if got := s.pipe(stdin, line); got.Code != code || !strings.Contains(got.Stderr, message) {
		s.t.Errorf("sluice %s: %+v; want code %d and %q", line, got, code, message)
	}
}

func (s shell) file(name, content string) string {
	path := filepath.Join(s.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func newShell(t *testing.T) shell {
	t.Parallel()
	return shell{Server: harness.Start(t, harness.Options{}), t: t}
}

func TestCLITopics(t *testing.T) {
	s := newShell(t)
	s.expect("topic list --json", "[]")
	s.expect("topic create orders -p 2 -c retention.ms=1000000", "")
	s.expect("topic grow orders 3", "")
	s.feed("a\n", "produce orders -p 1")
	s.expect("topic describe orders", "PARTITION START END SIZE 0 0 0 0B 1 0 1 69B 2 0 0 0B")
	s.expect("topic config orders segment.ms=60000 --unset retention.ms --json", `[{"name":"segment.ms","value":"60000","default":false}]`)
	s.expect("__complete topic delete o", "orders :4")
	s.fails("", "topic create orders", harness.ExitExists, "already exists")
	s.fails("", "topic create other --replicas 3", harness.ExitFailure, "topics.accept_replication")
	s.fails("", "topic create", harness.ExitUsage, "sluice topic create TOPIC")
	s.expect("topic delete orders", "")
	s.fails("", "topic describe orders", harness.ExitNotFound, "orders")
	s.fails("", "consume orders", harness.ExitNotFound, "orders")
	s.fails("", "config check "+s.file("bad.toml", "lisen = 'x'"), harness.ExitFailure, `did you mean "listen"`)
	s.expect("health --http "+s.HTTPAddr, "")
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	s.fails("", "topic list", harness.ExitUnreachable, "sluice serve")
	s.fails("", "health --http "+s.HTTPAddr, harness.ExitUnreachable, "refused")
}

func TestCLIProducesLinesHoweverTheyWereSaved(t *testing.T) {
	s := newShell(t)
	for format, lines := range map[string]string{
		"-K =":   "k1=zoë\nk2=a=b\n",
		"--json": `{"key":"k1","value":"zoë"}` + "\n" + `{"Key":"k2","VALUE":"a=b"}` + "\n",
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
		for i, saved := range []string{
			lines, "\ufeff" + lines, utf16, strings.TrimSpace(lines),
			strings.ReplaceAll(lines, "\n", "\r\n"), strings.ReplaceAll(lines, "\n", "\r"), strings.ReplaceAll(lines, "\n", "\n \n\n"),
		} {
			topic := fmt.Sprintf("t%d-%d", len(format), i)
			s.feed("", "produce "+topic+" "+format+" "+s.file("records", saved))
			s.expect("consume -K = "+topic, "k1=zoë k2=a=b")
		}
	}
	s.fails("{\"value\":1}\r\n\r\n{\"value\":\r\n", "produce bad --json", harness.ExitFailure, "standard input, line 3")
	s.expect("consume bad", "1")
	s.fails("ok\n"+strings.Repeat("x", 2<<20), "produce bad", harness.ExitFailure, "line 2")
	s.fails("no separator", "produce bad -K =", harness.ExitFailure, `line 1: it has no "="`)
}

func TestCLIRecordsSurviveAPipe(t *testing.T) {
	s := newShell(t)
	lines := `{"topic":"t","partition":0,"offset":0,"timestamp":5,"key":null,"value":"<a>\n","headers":[{"key":"h","value":null},{"key":"h","value":""}]}
{"topic":"t","partition":0,"offset":1,"timestamp":6,"key_base64":"/w==","value":null}
{"topic":"t","partition":0,"offset":2,"timestamp":7,"key":"","value_base64":"/gA="}
`
	s.expect("topic create t -c retention.ms=-1", "")
	s.feed(lines, "produce t --json")
	if got := s.feed("", "consume t --json"); got != lines {
		t.Fatalf("got\n%s", got)
	}
	s.expect("consume t --from 1970-01-01T00:00:00.007Z --json", strings.Fields(lines)[2])
}

func TestCLIConsumeStopsAtTheEndPastTransactions(t *testing.T) {
	s := newShell(t)
	producer := s.Kafka(t, kgo.TransactionalID("id"), kgo.AllowAutoTopicCreation())
	for _, value := range []string{"committed", "aborted", "open"} {
		err := producer.BeginTransaction()
		if err == nil {
			err = producer.ProduceSync(harness.Context(t), &kgo.Record{Topic: "t", Value: []byte(value)}).FirstErr()
		}
		if err == nil && value != "open" {
			err = producer.EndTransaction(harness.Context(t), value == "committed")
		}
		if err != nil {
			t.Fatal(err)
		}
		s.expect("consume t", "committed")
	}
	s.expect("consume t --uncommitted", "committed aborted open")
}

func TestCLIGroups(t *testing.T) {
	s := newShell(t)
	s.feed("a\nb\nc\n", "produce t")
	s.expect("consume t -g g -n 2", "a b")
	s.expect("group list", "GROUP STATE MEMBERS LAG TYPE g Empty 0 1 classic")
	s.expect("group reset g --to first --dry-run", "TOPIC PARTITION FROM TO t 0 2 0")
	s.expect("group lag g --json", `[{"topic":"t","partition":0,"committed":2,"end":3,"lag":1,"client":"","host":""}]`)
	s.expect("group reset g --to 1", "TOPIC PARTITION FROM TO t 0 2 1")

	follower := s.Command(t, nil, "consume", "t", "-g", "g", "--follow")
	stdout, _ := follower.StdoutPipe()
	if err := follower.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	s.feed("d\n", "produce t")
	for _, want := range []string{"b", "c", "d"} {
		if !lines.Scan() || lines.Text() != want {
			t.Fatalf("followed %q, want %q", lines.Text(), want)
		}
	}
	s.fails("", "group reset g --to first", harness.ExitFailure, "live members")
	_ = follower.Process.Signal(syscall.SIGINT)
	if follower.Wait() != nil {
		t.Fatal(follower.ProcessState)
	}
	s.expect("group list", "GROUP STATE MEMBERS LAG TYPE g Empty 0 0 consumer")
	s.expect("group delete g", "")
	s.fails("", "group lag g", harness.ExitNotFound, "group g")
}

// onTerminal runs a command on a terminal, types each answer after its prompt, and returns the screen.
func (s shell) onTerminal(line string, promptsAndAnswers ...string) string {
	s.t.Helper()
	cmd := s.Command(s.t, s.env, strings.Fields(line)...)
	terminal, err := pty.Start(cmd)
	if err != nil {
		s.t.Fatal(err)
	}
	defer terminal.Close()
	var screen strings.Builder
	for ; len(promptsAndAnswers) > 0; promptsAndAnswers = promptsAndAnswers[2:] {
		for !strings.HasSuffix(screen.String(), promptsAndAnswers[0]) {
			if _, err := io.CopyN(&screen, terminal, 1); err != nil {
				s.t.Fatalf("sluice %s never asked %q: %s", line, promptsAndAnswers[0], &screen)
			}
		}
		fmt.Fprintln(terminal, promptsAndAnswers[1])
	}
	_, _ = io.Copy(&screen, terminal) // It ends in an error when the command does.
	_ = cmd.Wait()
	return screen.String()
}

func TestCLIOnATerminal(t *testing.T) {
	s := newShell(t)
	s.feed("\x1b[2Jgone\n", "produce t")
	if screen := s.onTerminal("consume t"); !strings.Contains(screen, `"\x1b[2Jgone"`) {
		t.Errorf("a record reached the terminal as %q", screen)
	}
	s.onTerminal("topic delete t", "[y/N] ", "")
	s.expect("topic list", "TOPIC PARTITIONS SIZE t 1 76B")
	s.onTerminal("topic delete t", "[y/N] ", "y")
	s.expect("topic list", "TOPIC PARTITIONS SIZE")
}
