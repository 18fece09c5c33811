package torture

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func TestBackupUnderLoad(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: smallJournal})
	s.CreateTopic(t, topic, partitions, "segment.bytes", "1048576")
	w := startWriters(t, s.Addr, 2)
	// Other segments come and go all the while.
	var churn sync.WaitGroup
	c := s.Kafka(t, kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	churn.Go(func() {
		for i := 0; !w.stopping.Load(); i++ {
			name := fmt.Sprint("passing-", i)
			c.ProduceSync(t.Context(), &kgo.Record{Topic: name, Value: make([]byte, 200<<10)})
			_, _ = kadm.NewClient(c).DeleteTopics(t.Context(), name)
			c.PurgeTopicsFromClient(name)
		}
	})
	copies := map[string]int{}
	for range 3 {
		w.awaitProgress(40)
		dir := filepath.Join(t.TempDir(), "copy")
		w.locked(func() { copies[dir] = w.clock })
		if out, err := sluice(t, "backup", "--data-dir", s.DataDir, dir); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	w.stopWriters()
	churn.Wait()

	for dir, clock := range copies {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the copy is not private: %v", err)
		}
		if out, err := sluice(t, "backup", "--data-dir", s.DataDir, dir); err == nil || !strings.Contains(out, "is not empty") {
			t.Errorf("a second backup to one directory gave %v: %s", err, out)
		}
		w.check(harness.Start(t, harness.Options{Args: []string{"--data-dir", dir}}), clock)
	}
}
