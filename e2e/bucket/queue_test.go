package bucket

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

// evictedJobs starts a server with the smallest cache, whose topic "jobs" has the values in the bucket alone.
func evictedJobs(t *testing.T, values []string) (*s3test.Server, *harness.Server) {
	store := s3test.Start(t)
	s := start(t, on(store, "SLUICE_BUCKET_LEASE=1m", "SLUICE_STORAGE_LOCAL_BYTES=16MiB"))
	s.CreateTopic(t, "jobs", 1, "segment.bytes", "1048576", "local.retention.ms", "1", "remote.storage.enable", "true")
	last := write(t, s, "jobs", values...)
	harness.Eventually(t, "every record to be evicted", func() bool { return offsetAt(t, s, "jobs", earliestLocal) > last })
	return store, s
}

// worker joins a new share group that starts at the earliest records.
func worker(t *testing.T, s *harness.Server, configs map[string]string, topics ...string) *client.Queue {
	c, err := client.Dial(harness.Context(t), client.Config{Addresses: []string{s.Addr}})
	must(t, err)
	t.Cleanup(c.Close)
	must(t, c.AlterGroupConfig(t.Context(), "workers", map[string]string{"share.auto.offset.reset": "earliest"}))
	if configs != nil {
		must(t, c.AlterGroupConfig(t.Context(), "workers", configs))
	}
	q, err := c.NewQueue(t.Context(), client.QueueConfig{Group: "workers", Topics: topics})
	must(t, err)
	return q
}

// onDownloads intercepts only the requests for parts of objects.
func onDownloads(intercept s3test.Interceptor) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Header.Get("Range") != "" {
			intercept(w, r, store)
		} else {
			store.ServeHTTP(w, r)
		}
	}
}

func TestAWorkerIsHeardWhileItsNextJobsAreDownloaded(t *testing.T) {
	t.Parallel()
	values := large(2)
	store, s := evictedJobs(t, values)
	write(t, s, "local", "at hand")
	stuck, unstick := context.WithCancel(t.Context())
	store.Intercept(onDownloads(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		<-stuck.Done()
		store.ServeHTTP(w, r)
	}))
	q := worker(t, s, nil, "jobs", "local")
	held, err := q.Take(harness.Context(t))
	must(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := q.Take(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with the bucket stuck, Take returns %v", err)
	}
	// A Fetch would wait 15 seconds for the download.
	soon, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	must(t, held.Finish(soon))

	unstick()
	for i, want := range values {
		job, err := q.Take(harness.Context(t))
		must(t, err)
		if string(job.Value) != want {
			t.Fatalf("job %d is %.8q", i, job.Value)
		}
		must(t, job.Finish(t.Context()))
	}
}

func TestAWorkerIsToldOfAMissingObject(t *testing.T) {
	t.Parallel()
	store, s := evictedJobs(t, large(1))
	store.Intercept(onDownloads(s3test.Fail(404, "NoSuchKey", "gone")))
	_, err := worker(t, s, nil, "jobs").Take(harness.Context(t))
	if err == nil || errors.Is(err, client.ErrUnavailable) {
		t.Fatalf("Take returns %v", err)
	}
	mentions(t, err.Error(), "partition 0 of topic 'jobs'", url, "missing")
}

func TestADeadLetterWaitsForTheBucketToCopyItsRecord(t *testing.T) {
	t.Parallel()
	values := large(8)
	store, s := evictedJobs(t, values)
	s.CreateTopic(t, "dlq.jobs", 1, "errors.deadletterqueue.group.enable", "true")
	q := worker(t, s, map[string]string{"errors.deadletterqueue.topic.name": "dlq.jobs", "errors.deadletterqueue.copy.record.enable": "true"}, "jobs")
	job, err := q.Take(harness.Context(t))
	must(t, err)
	holds(t, s, "jobs", values...) // This pushes the job out of the cache.

	store.Intercept(onDownloads(s3test.Fail(403, "AccessDenied", "not now")))
	must(t, job.Reject(t.Context()))
	harness.Eventually(t, "the read to fail", func() bool { return strings.Contains(s.Log(), "cannot read evicted records") })
	store.Intercept(nil)
	letter := harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics("dlq.jobs")), 1)[0]
	if string(letter.Value) != values[0] {
		t.Errorf("the letter has %.8q", letter.Value)
	}
}
