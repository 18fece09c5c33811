package e2e

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

func TestStartIsRefusedWithCauseAndFix(t *testing.T) {
	t.Parallel()
	running := harness.Start(t, harness.Options{})
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		opts harness.Options
		want []string
	}{
		"busy port":          {harness.Options{Args: []string{"--listen", running.Addr}}, []string{running.Addr, "already in use", "--listen"}},
		"busy HTTP port":     {harness.Options{Args: []string{"--http", running.HTTPAddr}}, []string{running.HTTPAddr, "already in use", "--http"}},
		"locked directory":   {harness.Options{Args: []string{"--data-dir", running.DataDir}}, []string{running.DataDir, "in use by another process", "--data-dir"}},
		"unwritable":         {harness.Options{Args: []string{"--data-dir", filepath.Join(file, "data")}}, []string{file, "can write to", "--data-dir"}},
		"misspelt key":       {harness.Options{Config: "\n[limits]\nmax_conections = 5"}, []string{"line 3", "limits.max_conections", `did you mean "limits.max_connections"`}},
		"bad variable":       {harness.Options{Env: []string{"SLUICE_LIMITS_IDLE_TIMEOUT=soon"}}, []string{"SLUICE_LIMITS_IDLE_TIMEOUT", `"soon"`, "30s"}},
		"beyond loopback":    {harness.Options{Args: []string{"--listen", "0.0.0.0:0"}}, []string{"0.0.0.0:0", "--allow-anonymous"}},
		"HTTP for everyone":  {harness.Options{Args: []string{"--http", ":0"}}, []string{"--http", "--allow-anonymous"}},
		"undialable address": {harness.Options{Args: []string{"--advertise", "0.0.0.0:9092"}}, []string{"advertise", "clients can dial"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := harness.Launch(t.TempDir(), tc.opts)
			if err == nil {
				s.Kill()
				t.Fatal("the server started")
			}
			for _, want := range append(tc.want, "exit status 1") {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("%q is missing from: %v", want, err)
				}
			}
		})
	}
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	t.Parallel()
	opts := harness.Options{Config: `advertise = "file:1"`}
	for _, want := range []string{"file", "variable", "flag"} {
		s := harness.Start(t, opts)
		if got := harness.Dial(t, s.Addr).Kafka(kmsg.NewPtrMetadataRequest()).(*kmsg.MetadataResponse).Brokers[0].Host; got != want {
			t.Fatalf("advertised %q, want %q", got, want)
		}
		if opts.Env != nil {
			opts.Args = []string{"--advertise", "flag:3"}
		}
		opts.Env = []string{"SLUICE_ADVERTISE=variable:2"}
	}
}

// A port mapping is a relay that changes the port, and clients can reach only the relay.
func TestAdvertisedAddressThroughARelay(t *testing.T) {
	t.Parallel()
	front, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := harness.Start(t, harness.Options{Env: []string{"SLUICE_ADVERTISE=" + front.Addr().String()}})
	harness.Relay(t, front, s.Addr)

	client := s.Kafka(t, kgo.SeedBrokers(front.Addr().String()), kgo.AllowAutoTopicCreation(), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"),
		kgo.Dialer(harness.DialOnly(t, front.Addr().String())))
	if err := client.ProduceSync(harness.Context(t), &kgo.Record{Topic: "t", Value: []byte("relayed")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if got := harness.Poll(t, client, 1); string(got[0].Value) != "relayed" {
		t.Fatalf("got %q", got[0].Value)
	}
	cluster := harness.Native[*nativewire.ClusterMetadata](harness.Dial(t, front.Addr().String()), &nativewire.GetClusterMetadata{})
	if port := int(cluster.Brokers[0].Port); port != front.Addr().(*net.TCPAddr).Port {
		t.Fatalf("native clients are sent to port %d", port)
	}
}

func TestHealthAndMetrics(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	harness.Native[*nativewire.Published](harness.Dial(t, s.Addr), &nativewire.Publish{Topic: "t", Value: []byte("v")})
	harness.Dial(t, s.Addr).Kafka(rawFetch("t", 0, 0))
	for path, wants := range map[string][]string{
		"/healthz": {"ok"},
		"/readyz":  {"ok"},
		"/metrics": {
			"sluice_ready 1", `sluice_connections{protocol="native"} 1`, "sluice_offline_partitions 0", "sluice_sync_duration_seconds_count",
			`sluice_request_duration_seconds_count{protocol="native",request="Publish"} 1`,
			`sluice_request_duration_seconds_count{protocol="kafka",request="Fetch"} 1`,
		},
	} {
		status, body := s.Get(t, path)
		for _, want := range wants {
			if status != http.StatusOK || !strings.Contains(body, want) {
				t.Errorf("%s answered %d without %q", path, status, want)
			}
		}
	}
}

func TestSIGTERMEndsLongPollsAndLeavesNothingToReplay(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	s.CreateTopic(t, "t", 1)
	s.CreateTopic(t, "quiet", 1)
	harness.Dial(t, s.Addr).Send(harness.KafkaFrame(rawFetch("quiet", 0, time.Hour), 1))
	producer := s.Kafka(t, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	if err := producer.ProduceSync(harness.Context(t), &kgo.Record{Topic: "t", Value: []byte("last")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	s.Restart(t)
	if got := readNatively(t, s, "t"); len(got) != 1 || strings.Contains(s.Log(), "unclean") {
		t.Fatalf("%d records after the restart", len(got))
	}
}

// What a package allocates as the program starts stays in an idle server's memory. A regular
// expression that repeats a Unicode class a counted number of times takes megabytes.
func TestNoPackageStartsByAllocatingMuch(t *testing.T) {
	t.Parallel()
	const mostBytes = 256 << 10
	binary, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(binary, "version")
	cmd.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	ours := regexp.MustCompile(`(?m)^init \S+/sluice/(\S+) .* (\d+) bytes`).FindAllStringSubmatch(string(trace), -1)
	if err != nil || len(ours) == 0 {
		t.Fatalf("%v: %s", err, trace)
	}
	for _, line := range ours {
		if bytes, _ := strconv.Atoi(line[2]); bytes > mostBytes {
			t.Errorf("%s allocates %d bytes", line[1], bytes)
		}
	}
}
