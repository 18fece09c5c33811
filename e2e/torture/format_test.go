package torture

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

var writeFixture = flag.String("write-fixture", "", "save a data directory of the present format to this new `file`")

const (
	// The fixtures get older, and nothing in them may expire.
	keepForEver   = "[groups]\noffset_retention = \"800000h\"\n[topics.defaults]\nretention.ms = -1\n"
	fixtureSchema = `"string"`
	fixtureEnd    = 7
)

var fixtureRecords = []string{"first", "committed", "large", "in the journal"}

func sdk(t *testing.T, s *harness.Server) *client.Client {
	c, err := client.Dial(harness.Context(t), client.Config{Addresses: []string{s.Addr}})
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// makeFixture leaves state both in the checkpoint and, by a kill, in the journal.
func makeFixture(t *testing.T, path string) {
	s, ctx := harness.Start(t, harness.Options{Config: keepForEver}), harness.Context(t)
	s.CreateTopic(t, "kept", 2, "max.message.bytes", "2000000")
	common := []kgo.Opt{kgo.DefaultProduceTopic("kept"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression())}
	plain, transactional := s.Kafka(t, common...), s.Kafka(t, append(common, kgo.TransactionalID("fixture"))...)
	send := func(c *kgo.Client, text string, padding int) {
		must(t, c.ProduceSync(ctx, kgo.StringRecord(text+strings.Repeat(" ", padding))).FirstErr())
	}
	send(plain, "first", 0)
	for _, text := range []string{"aborted", "committed"} {
		must(t, transactional.BeginTransaction())
		send(transactional, text, 0)
		must(t, transactional.EndTransaction(ctx, text == "committed"))
	}
	must(t, sdk(t, s).SetGroupOffset(ctx, "readers", client.TopicPartition{Topic: "kept"}, 3))
	_, err := sdk(t, s).RegisterSchema(ctx, "kept-value", fixtureSchema)
	must(t, err)
	s.Restart(t)
	send(plain, "large", 130<<10)
	send(plain, "in the journal", 0)
	s.Kill()

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(s.DataDir)), archive.Close(), file.Close()))
}

// TestEveryFormatOpens serves a data directory from each release that changed the format.
// It was killed, unless its name says that it was stopped or is a backup.
func TestEveryFormatOpens(t *testing.T) {
	t.Parallel()
	if *writeFixture != "" {
		makeFixture(t, *writeFixture)
	}
	fixtures, _ := filepath.Glob("testdata/format-*.zip")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, path := range fixtures {
		archive, err := zip.OpenReader(path)
		must(t, err)
		dir, ctx := t.TempDir(), harness.Context(t)
		must(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
		if out, err := sluice(t, "verify", "--data-dir", dir); err != nil {
			t.Fatalf("%s: %v\n%s", path, err, out)
		}
		s := harness.Start(t, harness.Options{Args: []string{"--data-dir", dir}, Config: keepForEver})
		reader := s.Kafka(t, kgo.ConsumeTopics("kept"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		var got []string
		for _, r := range harness.Poll(t, reader, len(fixtureRecords)) {
			got = append(got, string(bytes.TrimSpace(r.Value)))
		}
		if !slices.Equal(got, fixtureRecords) {
			t.Errorf("%s holds %q", path, got)
		}
		ends, err := kadm.NewClient(reader).ListEndOffsets(ctx, "kept")
		if end := ends["kept"][0].Offset; err != nil || (end != fixtureEnd) != strings.Contains(path, "backup") {
			t.Errorf("%s ends at %d, and only a backup should skip offsets: %v", path, end, err)
		}
		c := sdk(t, s)
		if next, _, err := c.GroupOffset(ctx, "readers", client.TopicPartition{Topic: "kept"}); next != 3 {
			t.Errorf("%s has the offset %d: %v", path, next, err)
		}
		if shown := harness.ShownGroups(t, reader); !slices.Equal(shown, []string{"readers kept/0 3"}) {
			t.Errorf("%s shows %q in its offsets topic", path, shown)
		}
		if schema, err := c.Schema(ctx, 1); schema != fixtureSchema {
			t.Errorf("%s has the schema %q: %v", path, schema, err)
		}
		if configs, err := c.DescribeTopicConfigs(ctx, "kept"); configs["kept"]["max.message.bytes"].Value != "2000000" {
			t.Errorf("%s has the configs %v: %v", path, configs, err)
		}
		if listed, err := kadm.NewClient(reader).ListTransactions(ctx, nil, nil); listed["fixture"].State != "CompleteCommit" {
			t.Errorf("%s has the transactions %v: %v", path, listed, err)
		}
	}
}
