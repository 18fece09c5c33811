package torture

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func fetchRequest(name string, partitions ...int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.Topics = 11, []kmsg.FetchRequestTopic{{Topic: name}}
	for _, index := range partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = index, 50<<20
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

// flipBit changes the byte at which a file has some text, and returns the file's new content.
func flipBit(t *testing.T, pattern, text string) (name string, data []byte) {
	t.Helper()
	names, _ := filepath.Glob(pattern)
	for _, name := range names {
		if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(text)) {
			data[bytes.Index(data, []byte(text))] ^= 1
			if err := os.WriteFile(name, data, 0o600); err != nil {
				t.Fatal(err)
			}
			return name, data
		}
	}
	t.Fatalf("%q is in none of %v", text, names)
	return "", nil
}

func TestDamageVerifyAndRepair(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	run := func(succeeds bool, want string, args ...string) {
		t.Helper()
		if out, err := sluice(t, append(args, "--data-dir", s.DataDir)...); (err == nil) != succeeds || !strings.Contains(out, want) {
			t.Fatalf("%v gave %v, and no %q in\n%s", args, err, want, out)
		}
	}
	producer := s.Kafka(t, kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	produce := func(name, text string) {
		t.Helper()
		must(t, producer.ProduceSync(harness.Context(t), &kgo.Record{Topic: name, Value: []byte(text + strings.Repeat(" ", 70<<10))}).FirstErr())
	}
	expect := func(name string, offsets ...int64) {
		t.Helper()
		consumer := s.Kafka(t, kgo.ConsumeTopics(name))
		defer consumer.Close()
		for i, r := range harness.Poll(t, consumer, len(offsets)) {
			if i >= len(offsets) || r.Offset != offsets[i] {
				t.Fatalf("record %d of %s has offset %d, want %v", i, name, r.Offset, offsets)
			}
		}
	}
	for _, text := range []string{"first", "second", "third"} {
		produce("hurt", text)
	}
	produce("healthy", "other")
	run(true, "topics: ", "verify")
	must(t, s.Stop())

	segment, original := flipBit(t, filepath.Join(s.DataDir, "segments", "*.log"), "second")
	must(t, s.Resume())
	answer := harness.Dial(t, s.Addr).Kafka(fetchRequest("hurt", 0)).(*kmsg.FetchResponse).Topics[0].Partitions[0]
	if answer.ErrorCode != kerr.KafkaStorageError.Code || len(answer.RecordBatches) > 0 {
		t.Fatalf("the damaged partition answered with code %d and %d bytes", answer.ErrorCode, len(answer.RecordBatches))
	}
	harness.Eventually(t, "the log to name the file", func() bool { return strings.Contains(s.Log(), segment+" is damaged at byte") })
	expect("healthy", 0)
	const loss = "offsets 1 to 1 of partition 0 of hurt"
	if out := harness.Run(t, s.Command(t, nil, "consume", "hurt"), ""); out.Code != 1 || !strings.Contains(out.Stderr, segment+" is damaged at byte") {
		t.Errorf("consume exited with %d: %s", out.Code, out.Stderr)
	}
	run(false, loss, "verify")
	run(false, loss, "repair")
	run(false, segment, "backup", filepath.Join(t.TempDir(), "copy"))
	run(false, "in use", "repair", "--apply")
	must(t, s.Stop())
	run(true, "kept: ", "repair", "--apply")
	must(t, s.Resume())
	produce("hurt", "fourth")
	expect("hurt", 0, 2, 3)
	if name, kept := flipBit(t, filepath.Join(s.DataDir, "damaged-*"), "first"); len(kept) != len(original) {
		t.Fatalf("%s is not the original", name)
	}

	produce("healthy", "in the journal")
	produce("healthy", "after it")
	s.Kill()
	journal, _ := flipBit(t, filepath.Join(s.DataDir, "journal-*"), "in the journal")
	if err := s.Resume(); err == nil || !strings.Contains(err.Error(), journal+" is damaged at byte") {
		t.Fatalf("a start on a damaged journal gave %v", err)
	}
	run(true, "any commits after the damage", "repair", "--apply")
	must(t, s.Resume())
	expect("hurt", 0, 2, 3)
	must(t, s.Stop())

	flipBit(t, filepath.Join(s.DataDir, "checkpoint"), "sluice")
	run(true, "harmless: ", "verify")
	flipBit(t, filepath.Join(s.DataDir, "checkpoint.copy"), "sluice")
	run(false, "restore a backup", "repair", "--apply")
}
