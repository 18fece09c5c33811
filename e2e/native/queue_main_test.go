package native

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

// Only the tests that outwait a lock have a short one, which a busy machine may let run out.
const (
	shortLock = 3 * time.Second
	longLock  = time.Minute
)

// queueEngines start a server each, which locks jobs for that long.
var queueEngines = map[string]func(*testing.T, time.Duration) *harness.Server{
	"embedded": startForQueues,
	"proxy": func(t *testing.T, lock time.Duration) *harness.Server {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.BrokerConfigs(map[string]string{
			"group.share.heartbeat.interval.ms": "100", "group.share.record.lock.duration.ms": fmt.Sprint(lock.Milliseconds()), "share.record.lock.sweep.interval.ms": "100",
		}))
		check(t, err)
		t.Cleanup(cluster.Close)
		return harness.Start(t, harness.Options{Args: []string{"--upstream", strings.Join(cluster.ListenAddrs(), ",")}})
	},
}

func startForQueues(t *testing.T, lock time.Duration) *harness.Server {
	return harness.Start(t, harness.Options{Env: []string{"SLUICE_GROUPS_SHARE_LOCK_DURATION=" + lock.String(), "SLUICE_GROUPS_SHARE_HEARTBEAT_INTERVAL=100ms"}})
}

// runAtOnce is for cases that mostly wait. They need not take turns, as parallel tests do on few processors.
func runAtOnce(t *testing.T, cases map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, run := range cases {
		running.Go(func() { t.Run(name, run) })
	}
	running.Wait()
}

// jobs is a topic and a share group of the same name, which starts at the topic's first record.
type jobs struct {
	t      *testing.T
	server *harness.Server
	sdk    *client.Client
	name   string
}

var queueNames atomic.Int64

func newJobs(t *testing.T, s *harness.Server, partitions int32) jobs {
	j := jobs{t: t, server: s, sdk: dial(t, s.Addr), name: fmt.Sprint("jobs-", queueNames.Add(1))}
	s.CreateTopic(t, j.name, partitions)
	j.configure("share.auto.offset.reset", "earliest")
	return j
}

func (j jobs) configure(key, value string) {
	check(j.t, j.sdk.AlterGroupConfig(harness.Context(j.t), j.name, map[string]string{key: value}))
}

func (j jobs) add(values ...string) { fill(j.t, j.sdk, j.name, 0, values...) }

func (j jobs) queue() *client.Queue { return j.queueOf(j.sdk) }

func (j jobs) queueOf(c *client.Client) *client.Queue {
	q, err := c.NewQueue(harness.Context(j.t), client.QueueConfig{Group: j.name, Topics: []string{j.name}})
	check(j.t, err)
	j.t.Cleanup(func() { q.Close() })
	return q
}

func (j jobs) kafkaWorker(opts ...kgo.Opt) *kgo.Client {
	return j.server.Kafka(j.t, append(opts, kgo.ShareGroup(j.name), kgo.ConsumeTopics(j.name), kgo.ShareMaxRecordsStrict())...)
}

// next takes a job, which must be this delivery of this value.
func (j jobs) next(q *client.Queue, value string, delivery int) *client.Job {
	j.t.Helper()
	job, err := q.Take(harness.Context(j.t))
	check(j.t, err)
	equal(j.t, fmt.Sprintf("%.40s, delivery %d", job.Value, job.DeliveryCount), fmt.Sprintf("%.40s, delivery %d", value, delivery))
	return job
}

func (j jobs) finishNext(q *client.Queue, value string, delivery int) {
	j.t.Helper()
	check(j.t, j.next(q, value, delivery).Finish(harness.Context(j.t)))
}

// awaitNoLag waits until the group has settled every offset of partition 0.
func (j jobs) awaitNoLag() {
	j.t.Helper()
	c := j.server.Kafka(j.t)
	harness.Eventually(j.t, "the group to have no lag", func() bool {
		req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{
			GroupID: j.name, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: j.name, Partitions: []int32{0}}},
		}}}
		resp, err := req.RequestWith(harness.Context(j.t), c)
		check(j.t, err)
		return resp.Groups[0].Topics[0].Partitions[0].Lag == 0
	})
}
