//go:build torture

package torture

import (
	"bufio"
	"fmt"
	"os/exec"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

// smallFilesystem mounts a tmpfs in a namespace that ends with the test, and
// returns the command that enters it.
func smallFilesystem(t *testing.T, dir, size string) (enter []string) {
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size="$1" small "$2" && echo mounted && cat`, "sh", size, dir)
	stdin, _ := holder.StdinPipe()
	stdout, _ := holder.StdoutPipe()
	holder.Stderr = t.Output()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		_ = holder.Wait()
	})
	if !bufio.NewScanner(stdout).Scan() {
		t.Fatal("could not mount a filesystem")
	}
	return []string{"nsenter", "--target", fmt.Sprint(holder.Process.Pid), "--user", "--mount", "--preserve-credentials"}
}

func TestFullFilesystem(t *testing.T) {
	for name, valueBytes := range map[string]int{"through the journal": 20 << 10, "straight to segments": 300 << 10} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := harness.Start(t, harness.Options{Wrapper: smallFilesystem(t, dir, "24m"), Args: []string{"--data-dir", dir}})
			s.CreateTopic(t, "filler", 1)
			s.CreateTopic(t, "kept", 1)
			c, stored := harness.Dial(t, s.Addr), map[string]int{}
			write := func(name string) bool {
				codes := produce(c, produceRequest(name, -1, batchOf(valueBytes)))
				stored[name] += codes[0]
				if codes[0]+codes[kerr.KafkaStorageError.Code] != 1 {
					t.Fatalf("a write got the codes %v", codes)
				}
				return codes[0] == 1
			}
			expectAll := func() {
				t.Helper()
				for name, n := range stored {
					consumer := s.Kafka(t, kgo.ConsumeTopics(name))
					if got := harness.Poll(t, consumer, n); len(got) != n {
						t.Fatalf("%s has %d records, and %d were acknowledged", name, len(got), n)
					}
					consumer.Close()
				}
			}
			for write("kept") && write("filler") && write("filler") {
				if stored["kept"] > 1000 {
					t.Fatal("the filesystem never fills")
				}
			}
			expectAll()
			s.Crash(t)
			expectAll()
			s.Restart(t)
			expectAll()

			if _, err := kadm.NewClient(s.Kafka(t)).DeleteTopic(harness.Context(t), "filler"); err != nil {
				t.Fatal(err)
			}
			delete(stored, "filler")
			c = harness.Dial(t, s.Addr)
			for range 10 {
				harness.Eventually(t, "writes to resume", func() bool { return write("kept") })
			}
			s.Crash(t)
			expectAll()
		})
	}
}
