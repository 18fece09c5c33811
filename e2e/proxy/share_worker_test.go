package proxy

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// The types of acknowledgement.
const (
	accept  int8 = 1
	release int8 = 2
	renew   int8 = 4
)

// queue is a share group that reads a topic from its start. The topic has three partitions, each with its own leader.
type queue struct {
	backend
	t            *testing.T
	group, topic string
	topicID      [16]byte
	producer     *kgo.Client
}

func newQueue(t *testing.T, b backend, topic string) *queue {
	q := &queue{backend: b, t: t, group: unique("queue"), topic: topic, producer: b.kafka(t)}
	harness.Eventually(t, "the topic", func() bool {
		topics, err := kadm.NewClient(q.producer).ListTopics(harness.Context(t), topic)
		check(t, err)
		q.topicID = topics[topic].ID
		return topics[topic].Err == nil
	})
	q.configure("share.auto.offset.reset", "earliest")
	return q
}

func (q *queue) configure(name, value string) {
	conn := harness.Dial(q.t, q.Addr)
	altered := conn.Kafka(&kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: q.group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}).(*kmsg.IncrementalAlterConfigsResponse)
	check(q.t, kerr.ErrorForCode(altered.Resources[0].ErrorCode))
	harness.Eventually(q.t, "the group's config", func() bool {
		described := conn.Kafka(&kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: q.group,
		}}}).(*kmsg.DescribeConfigsResponse)
		return q.fake || slices.ContainsFunc(described.Resources[0].Configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool {
			return c.Name == name && *c.Value == value
		})
	})
}

// add writes one batch with one record to each of the partitions.
func (q *queue) add(partitions ...int32) {
	for _, p := range partitions {
		check(q.t, q.producer.ProduceSync(harness.Context(q.t), &kgo.Record{Topic: q.topic, Partition: p, Value: []byte("job")}).FirstErr())
	}
}

func (q *queue) lags() map[int32]int64 {
	conn := harness.Dial(q.t, q.Addr)
	defer conn.Close()
	req := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: q.group}}}
	lags := map[int32]int64{}
	for _, t := range conn.Kafka(req).(*kmsg.DescribeShareGroupOffsetsResponse).Groups[0].Topics {
		for _, p := range t.Partitions {
			lags[p.Partition] = p.Lag
		}
	}
	return lags
}

// job is an acquired record.
type job struct {
	partition  int32
	offset     int64
	deliveries int16
}

func jobsIn(resp *kmsg.ShareFetchResponse) (jobs []job) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			for _, r := range p.AcquiredRecords {
				for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
					jobs = append(jobs, job{p.Partition, offset, r.DeliveryCount})
				}
			}
		}
	}
	return jobs
}

// worker is a member of a queue that makes its requests by hand.
type worker struct {
	*queue
	conn   *harness.Conn
	member string
	// memberEpoch is the group's, and epoch that of the share session's next request.
	memberEpoch, epoch int32
}

// join returns a worker whose session is yet to be opened.
func (q *queue) join() *worker {
	w := &worker{queue: q, conn: harness.Dial(q.t, q.Addr), member: unique("member")}
	harness.Eventually(q.t, "an assignment", func() bool {
		resp := w.heartbeat()
		if resp.ErrorCode == 0 {
			w.memberEpoch = resp.MemberEpoch
		}
		return resp.Assignment != nil && len(resp.Assignment.TopicPartitions) > 0
	})
	return w
}

func (w *worker) heartbeat() *kmsg.ShareGroupHeartbeatResponse {
	return w.conn.Kafka(&kmsg.ShareGroupHeartbeatRequest{
		Version: 1, GroupID: w.group, MemberID: w.member, MemberEpoch: w.memberEpoch, SubscribedTopicNames: []string{w.topic},
	}).(*kmsg.ShareGroupHeartbeatResponse)
}

// request returns the session's next ShareFetch. The first one names all three partitions.
func (w *worker) request(wait time.Duration) *kmsg.ShareFetchRequest {
	req := &kmsg.ShareFetchRequest{
		Version: 2, GroupID: &w.group, MemberID: &w.member, ShareSessionEpoch: w.epoch,
		MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 100, BatchSize: 100, ShareAcquireMode: 1,
	}
	if w.epoch == 0 {
		req.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: w.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{Partition: 0}, {Partition: 1}, {Partition: 2}}}}
	}
	w.epoch++
	return req
}

func (w *worker) send(req *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	return w.conn.Kafka(req).(*kmsg.ShareFetchResponse)
}

// fetch expects no error at the top of the reply.
func (w *worker) fetch(req *kmsg.ShareFetchRequest) []job {
	w.t.Helper()
	resp := w.send(req)
	check(w.t, kerr.ErrorForCode(resp.ErrorCode))
	return jobsIn(resp)
}

// take fetches until it has n jobs, and sorts them by partition.
func (w *worker) take(n int) (jobs []job) {
	w.t.Helper()
	for len(jobs) < n {
		jobs = append(jobs, w.fetch(w.request(time.Second))...)
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return int(a.partition - b.partition) })
	return jobs
}

// acknowledgement returns the session's next ShareAcknowledge, for jobs of different partitions.
func (w *worker) acknowledgement(kind int8, jobs ...job) *kmsg.ShareAcknowledgeRequest {
	req := &kmsg.ShareAcknowledgeRequest{Version: 2, GroupID: &w.group, MemberID: &w.member, ShareSessionEpoch: w.epoch, IsRenewAck: kind == renew}
	topic := kmsg.ShareAcknowledgeRequestTopic{TopicID: w.topicID}
	for _, j := range jobs {
		batch := kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: j.offset, LastOffset: j.offset, AcknowledgeTypes: []int8{kind}}
		topic.Partitions = append(topic.Partitions, kmsg.ShareAcknowledgeRequestTopicPartition{
			Partition: j.partition, AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{batch},
		})
	}
	req.Topics = []kmsg.ShareAcknowledgeRequestTopic{topic}
	w.epoch++
	return req
}

// acknowledge returns each partition's error.
func (w *worker) acknowledge(req *kmsg.ShareAcknowledgeRequest) map[int32]error {
	w.t.Helper()
	resp := w.conn.Kafka(req).(*kmsg.ShareAcknowledgeResponse)
	check(w.t, kerr.ErrorForCode(resp.ErrorCode))
	outcomes := map[int32]error{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			outcomes[p.Partition] = kerr.ErrorForCode(p.ErrorCode)
		}
	}
	return outcomes
}

// carrying adds acknowledgements to a ShareFetch, for jobs of different partitions.
func (w *worker) carrying(req *kmsg.ShareFetchRequest, kind int8, jobs ...job) *kmsg.ShareFetchRequest {
	topic := kmsg.ShareFetchRequestTopic{TopicID: w.topicID}
	for _, j := range jobs {
		batch := kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: j.offset, LastOffset: j.offset, AcknowledgeTypes: []int8{kind}}
		topic.Partitions = append(topic.Partitions, kmsg.ShareFetchRequestTopicPartition{
			Partition: j.partition, AcknowledgementBatches: []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{batch},
		})
	}
	req.Topics = []kmsg.ShareFetchRequestTopic{topic}
	return req
}

func acknowledgedIn(resp *kmsg.ShareFetchResponse) map[int32]error {
	outcomes := map[int32]error{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			outcomes[p.Partition] = kerr.ErrorForCode(p.AcknowledgeErrorCode)
		}
	}
	return outcomes
}
