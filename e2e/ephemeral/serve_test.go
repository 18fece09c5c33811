package ephemeral

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/orphan"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve returns the command for a server on free ports, whose every usual place for files is dir.
func serve(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := harness.Binary()
	must(t, err)
	cmd := exec.CommandContext(harness.Context(t), binary, append([]string{"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(harness.Environ(), "TMPDIR="+dir, "HOME="+dir, "SLUICE_DATA_DIR="+dir+"/data")
	orphan.Prevent(cmd)
	return cmd
}

// call makes an HTTP request. Headers are pairs of a name and a value.
func call(t testing.TB, method, url, body string, headers ...string) (status int, answer string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(t, err)
	return resp.StatusCode, string(text)
}

func TestAnnouncesItsAddressesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, ephemeral := range []bool{true, false} {
		dir := t.TempDir()
		cmd := serve(t, dir)
		cmd.Env = append(cmd.Env, "SLUICE_LISTENERS_0_LISTEN=127.0.0.1:0")
		if ephemeral {
			cmd.Env = append(cmd.Env, "SLUICE_EPHEMERAL=true")
		}
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		line, err := bufio.NewReader(stdout).ReadBytes('\n')
		must(t, err)
		var announced struct {
			Address, URL string
			Listeners    []string
		}
		must(t, json.Unmarshal(line, &announced))
		if status, _ := call(t, "GET", announced.URL+"/readyz", ""); status != http.StatusOK || len(announced.Listeners) != 1 {
			t.Fatalf("after %s, /readyz says %d", line, status)
		}
		for _, address := range append(announced.Listeners, announced.Address) {
			produce(t, (&harness.Server{Addr: address}).Kafka(t, kgo.AllowAutoTopicCreation()), "record")
		}
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		if left, _ := os.ReadDir(dir); (len(left) == 0) != ephemeral {
			t.Errorf("with ephemeral %v, the server left %v", ephemeral, left)
		}
	}
}

func TestRefusesContradictions(t *testing.T) {
	t.Parallel()
	unused, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer unused.Close()
	for want, args := range map[string][]string{
		"no use for --data-dir": {"--data-dir", "data"},
		"upstream keeps":        {"--upstream", unused.Addr().String()},
		"bucket.url keeps":      {"--bucket", "s3://bucket/prefix"},
	} {
		dir := t.TempDir()
		cmd := serve(t, dir, append(args, "--ephemeral")...)
		cmd.Env = append(cmd.Env, "AWS_ENDPOINT_URL=http://"+unused.Addr().String(), "AWS_REGION=us-east-1",
			"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true")
		got := harness.Run(t, cmd, "")
		if left, _ := os.ReadDir(dir); got.Code == 0 || !strings.Contains(got.Stderr, want) || got.Stdout != "" || len(left) > 0 {
			t.Errorf("%v: got %+v, and the files %v", args, got, left)
		}
	}
}

func TestRefusesWritesWhenFullUntilReset(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true, Env: []string{"SLUICE_STORAGE_EPHEMERAL_BYTES=16MiB"}})
	server.CreateTopic(t, topic, 1)
	value := bytes.Repeat([]byte("0123456789"), 50_000)
	producer := server.Kafka(t, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	stored := 0
	for producer.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Value: value}).FirstErr() == nil {
		stored++
		if stored*len(value) > 16<<20 {
			t.Fatal("the server holds more than its bound")
		}
	}
	if stored*len(value) < 10<<20 {
		t.Errorf("the server was full after %d records", stored)
	}
	harness.Eventually(t, "the log names the bound", func() bool { return strings.Contains(server.Log(), "storage.ephemeral_bytes") })
	for _, r := range harness.Poll(t, server.Kafka(t, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(time.Second)), stored) {
		if !bytes.Equal(r.Value, value) {
			t.Fatalf("the record at %d has changed", r.Offset)
		}
	}
	reset(t, server)
	produce(t, server.Kafka(t, kgo.AllowAutoTopicCreation()), "after")
}
