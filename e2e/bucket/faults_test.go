package bucket

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

// refusal starts a server that must not start, and returns what it printed.
func refusal(t *testing.T, s *harness.Server) string {
	t.Helper()
	before := digests(t, s.DataDir)
	err := s.Resume()
	if err == nil {
		t.Fatal("the server started")
	}
	if after := digests(t, s.DataDir); !maps.Equal(before, after) {
		t.Errorf("the refused start changed the files\n%v\nto\n%v", before, after)
	}
	hidesCredentials(t, s.Log())
	return err.Error()
}

func digests(t *testing.T, dir string) map[string]uint32 {
	sums := map[string]uint32{}
	for path := range files(t, dir) {
		data, err := os.ReadFile(path)
		must(t, err)
		sums[path] = crc32.ChecksumIEEE(data)
	}
	return sums
}

func hidesCredentials(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, s3test.AccessKey) || strings.Contains(text, s3test.SecretKey) {
		t.Errorf("credentials are in: %s", text)
	}
}

// usedPrefix leaves the data of a server that has stopped in a new store.
func usedPrefix(t *testing.T, values ...string) (*s3test.Server, *harness.Server) {
	store := s3test.Start(t)
	s := start(t, on(store))
	write(t, s, "orders", values...)
	must(t, s.Stop())
	return store, s
}

func unconditional(w http.ResponseWriter, r *http.Request, store http.Handler) {
	r.Header.Del("If-None-Match")
	store.ServeHTTP(w, r)
}

func TestAnUnfitBucketIsRefusedWithTheCauseAndNothingIsTouched(t *testing.T) {
	t.Parallel()
	for cause, c := range map[string]struct {
		intercept s3test.Interceptor
		args, env []string
	}{
		"ignores conditional writes": {intercept: unconditional},
		"credentials are wrong":      {intercept: s3test.Fail(403, "InvalidAccessKeyId", "no such key: "+s3test.AccessKey)},
		"no credentials":             {env: []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}},
		"absent does not exist":      {args: []string{"--bucket", "s3://absent/prod"}},
		"with no login":              {args: []string{"--bucket", "s3://" + s3test.AccessKey + ":" + s3test.SecretKey + "@sluice/prod"}},
		"--bucket is empty":          {args: []string{"--bucket", ""}},
	} {
		store := s3test.Start(t)
		store.Intercept(c.intercept)
		for _, mode := range [][]string{nil, {"--failover"}} {
			opts := on(store, append(c.env, "SLUICE_LOG_LEVEL=debug")...)
			opts.Args = slices.Concat(opts.Args, c.args, mode)
			s := harness.Standby(t, opts)
			parent := s.DataDir
			s.DataDir = filepath.Join(parent, "nested")
			mentions(t, refusal(t, s), cause)
			if _, err := os.Stat(parent); err == nil || len(store.Objects("")) > 0 {
				t.Errorf("%s %v: the start left a directory, or the objects %v", cause, mode, store.Objects(""))
			}
		}
	}
}

func TestAnotherDirectorysPrefixAndANewerFormatAreRefused(t *testing.T) {
	t.Parallel()
	store, owner := usedPrefix(t, "the owner's")
	objects := store.Objects("")
	ofOther := s3test.Start(t)
	other := start(t, on(ofOther))
	write(t, other, "orders", "other")
	other.Kill()
	ofOther.Intercept(unconditional)
	mentions(t, refusal(t, other), "ignores conditional writes")
	other.Options = on(store)
	mentions(t, refusal(t, other), "another data directory", url)
	other.Options.Args = append(other.Options.Args, "--failover")
	mentions(t, refusal(t, other), "another data directory", url)

	newest := slices.Min(slices.Collect(maps.Keys(store.Objects(prefix + "chain/"))))
	link := store.Get(newest)
	link[len("sluice")+1]++
	store.Put(newest, link)
	mentions(t, refusal(t, owner), "newer release", newest)
	mentions(t, refusal(t, harness.Standby(t, on(store))), "newer release")
	mentions(t, run(t, owner, 1, "", "verify", "--bucket", url), "newer release")
	if !maps.Equal(objects, store.Objects("")) {
		t.Error("a refused start changed the bucket")
	}
}

func TestARestoreIsRefusedWhileAnotherServerIsAlive(t *testing.T) {
	t.Parallel()
	store := s3test.Start(t)
	alive := start(t, on(store, safeLease))
	mentions(t, refusal(t, harness.Standby(t, on(store))), "another server is alive", alive.Addr)
	write(t, alive, "orders", "undisturbed")
	awaitShipped(t, alive)
}

func TestAStaleDirectoryNeverOverwritesNewerHistory(t *testing.T) {
	t.Parallel()
	store, stale := usedPrefix(t, "old")
	newer := start(t, on(store))
	write(t, newer, "orders", "new")
	must(t, newer.Stop())
	objects := store.Objects("")
	mentions(t, fmt.Sprint(stale.Resume()), "newer history", "empty directory")
	if !maps.Equal(objects, store.Objects("")) {
		t.Error("a refused start changed the bucket")
	}

	stale.Options = on(store, safeLease, "SLUICE_BUCKET_FAILOVER=true")
	must(t, stale.Resume())
	holds(t, stale, "orders", "old", "new")
	mentions(t, stale.Log(), "set aside")
}

func TestMissingAndDamagedObjectsAreNamedAndNeverServed(t *testing.T) {
	t.Parallel()
	store, s := usedPrefix(t, large(3)...)
	run(t, s, 0, "", "verify", "--bucket", url)
	sizes := store.Objects(prefix)
	key := slices.MaxFunc(slices.Collect(maps.Keys(sizes)), func(a, b string) int { return int(sizes[a] - sizes[b]) })
	sound := store.Get(key)
	flipped := slices.Clone(sound)
	flipped[len(flipped)/2] ^= 1
	for _, harm := range []func(){
		func() { store.Delete(key) },
		func() { store.Put(key, sound[:len(sound)/2]) },
		func() { store.Put(key, flipped) },
	} {
		harm()
		mentions(t, run(t, s, 1, "", "verify", "--bucket", url), key)
		mentions(t, run(t, s, 1, "", "restore", "--bucket", url, t.TempDir()), key)
	}

	loseMachine(t, s)
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Version, fetch.MaxBytes = 11, 8<<20
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: "orders", Partitions: []kmsg.FetchRequestTopicPartition{{CurrentLeaderEpoch: -1, PartitionMaxBytes: 8 << 20}}}}
	conn, refused := harness.Dial(t, s.Addr), false
	for offset := range int64(len(large(3))) {
		fetch.Topics[0].Partitions[0].FetchOffset = offset
		answer := conn.Kafka(fetch).(*kmsg.FetchResponse).Topics[0].Partitions[0]
		refused = refused || answer.ErrorCode == kerr.KafkaStorageError.Code
		if bytes.Contains(answer.RecordBatches, flipped[len(flipped)/2-32:][:64]) {
			t.Fatal("damaged bytes were served")
		}
	}
	if !refused {
		t.Error("no fetch was refused")
	}
	mentions(t, s.Log(), key)
	for _, args := range [][]string{{}, {"--follow"}, {"--follow", "--group", "readers"}} {
		mentions(t, run(t, s, 1, "", append([]string{"consume", "orders"}, args...)...), "partition 0 of topic 'orders'", key, "not the batches written")
	}
	mentions(t, firstQueueError(t, s, "orders").Error(), "KAFKA_STORAGE_ERROR", key, "not the batches written")
	store.Delete(key)
	harness.Eventually(t, "consume to name the missing object", func() bool {
		out := run(t, s, 1, "", "consume", "orders")
		return strings.Contains(out, key) && strings.Contains(out, "missing")
	})
	write(t, s, "other", "the rest works")
}

// firstQueueError finishes a topic's jobs until that fails.
func firstQueueError(t *testing.T, s *harness.Server, topic string) error {
	ctx := harness.Context(t)
	c, err := client.Dial(ctx, client.Config{Addresses: []string{s.Addr}})
	must(t, err)
	defer c.Close()
	must(t, c.AlterGroupConfig(ctx, "workers", map[string]string{"share.auto.offset.reset": "earliest"}))
	queue, err := c.NewQueue(ctx, client.QueueConfig{Group: "workers", Topics: []string{topic}})
	must(t, err)
	defer queue.Close()
	for {
		job, err := queue.Take(ctx)
		if err != nil {
			return err
		}
		must(t, job.Finish(ctx))
	}
}

func TestCredentialsAreInNoLogOrListing(t *testing.T) {
	t.Parallel()
	store := s3test.Start(t)
	s := start(t, on(store, "SLUICE_LOG_LEVEL=debug"))
	store.Intercept(s3test.Fail(403, "AccessDenied", s3test.AccessKey+" has been revoked"))
	write(t, s, "orders", "one")
	awaitMetric(t, s, "sluice_bucket_healthy", isZero)
	configs, err := admin(t, s).DescribeBrokerConfigs(t.Context(), 1)
	must(t, err)
	for _, c := range configs[0].Configs {
		hidesCredentials(t, c.MaybeValue())
	}
	for _, path := range []string{"/metrics", "/readyz", "/console/api/activity"} {
		_, body := s.Get(t, path)
		hidesCredentials(t, body)
	}
	hidesCredentials(t, run(t, s, 0, "", "config", "check", "--bucket", url, "--data-dir", s.DataDir))
	hidesCredentials(t, run(t, s, 1, "", "verify", "--bucket", url))
	store.Intercept(nil)
	awaitShipped(t, s)
	mentions(t, s.Log(), "has been revoked")
	hidesCredentials(t, s.Log())
}
