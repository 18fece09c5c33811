package embedded_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

const accept, release, reject, renew = 1, 2, 3, 4

// shareProbe works on the share group g, and the one partition of the topic t.
type shareProbe struct {
	transactionProbe
	topicID [16]byte
}

func openShareProbe(t *testing.T, fs disk.FS, change ...func(*embedded.Options)) shareProbe {
	opts := embedded.DefaultOptions()
	for _, apply := range change {
		apply(&opts)
	}
	e, err := embedded.Open(fs, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	p := shareProbe{transactionProbe: transactionProbe{t, e}}
	p.create("t")
	p.topicID = p.ask(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}).(*kmsg.MetadataResponse).Topics[0].TopicID
	return p
}

func (p shareProbe) create(topic string, configs ...string) {
	created := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		created.Configs = append(created.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	p.ask(&kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{created}})
}

func (p shareProbe) configure(configs ...string) {
	p.t.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "g"}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	resp := p.ask(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}})
	p.must(resp.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode)
}

func (p shareProbe) must(code int16) {
	p.t.Helper()
	if code != 0 {
		p.t.Fatal(kerr.ErrorForCode(code))
	}
}

func (p shareProbe) expect(what string, got, want any) {
	p.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		p.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// write adds one batch of so many records, whose values count from 0.
func (p shareProbe) write(count int) { p.writeAs(nil, kafkawire.NoProducer, count) }

func (p shareProbe) writeAs(transactionalID *string, producer kafkawire.Producer, count int) {
	p.t.Helper()
	records := make([]kafkawire.Record, count)
	for i := range records {
		records[i].Value = []byte(strconv.Itoa(i))
	}
	resp := p.ask(&kmsg.ProduceRequest{Version: 12, TransactionID: transactionalID, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: kafkawire.BuildBatch(nil, producer, records...)}},
	}}})
	p.must(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
}

// transact writes so many records and a marker.
func (p shareProbe) transact(count int, commit bool) {
	id := "x"
	producer := p.ask(&kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 60_000}).(*kmsg.InitProducerIDResponse)
	p.writeAs(&id, kafkawire.Producer{ID: producer.ProducerID, Epoch: producer.ProducerEpoch, Transactional: true}, count)
	resp := p.ask(&kmsg.EndTxnRequest{Version: 5, TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Commit: commit})
	p.must(resp.(*kmsg.EndTxnResponse).ErrorCode)
}

// progress shows the group's start offset and lag.
func (p shareProbe) progress() string {
	resp := p.ask(&kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "g"}}})
	topics := resp.(*kmsg.DescribeShareGroupOffsetsResponse).Groups[0].Topics
	if len(topics) == 0 {
		return "none"
	}
	return fmt.Sprintf("start %d lag %d", topics[0].Partitions[0].StartOffset, topics[0].Partitions[0].Lag)
}

func (p shareProbe) read(topic string) (records []kafkawire.Record) {
	resp := p.ask(&kmsg.FetchRequest{Version: 11, ReplicaID: -1, MaxBytes: 1 << 24, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{{
		Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 24, CurrentLeaderEpoch: -1, LastFetchedEpoch: -1}},
	}}})
	for rest := resp.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches; len(rest) > 0; {
		var b kafkawire.Batch
		b, rest, _ = kafkawire.NextBatch(rest)
		for r, err := range b.Records(1 << 24) {
			if err != nil {
				p.t.Fatal(err)
			}
			records = append(records, r)
		}
	}
	return records
}

// worker is a member with a connection of its own.
type worker struct {
	shareProbe
	id      string
	session engine.Session
	epoch   int32
	// exact asks for the record_limit mode, and wait is a fetch's, in milliseconds.
	exact bool
	wait  int32
}

func (p shareProbe) join(id string) *worker {
	p.t.Helper()
	w := &worker{shareProbe: p, id: id, session: p.Open(engine.Peer{})}
	p.t.Cleanup(w.session.Close)
	p.must(w.heartbeat(0))
	return w
}

func (w *worker) heartbeat(epoch int32) int16 {
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "g", MemberID: w.id, MemberEpoch: epoch, SubscribedTopicNames: []string{"t"}}
	return w.ask(req).(*kmsg.ShareGroupHeartbeatResponse).ErrorCode
}

func (w *worker) call(req kmsg.Request) kmsg.Response {
	w.t.Helper()
	result, err := engine.Call(w.t.Context(), w.session, "", req)
	if err != nil {
		w.t.Fatal(err)
	}
	w.epoch++
	return result.Response
}

func (w *worker) acquire(records int32) (acquired []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) {
	w.t.Helper()
	req := &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new("g"), MemberID: &w.id, ShareSessionEpoch: w.epoch, MaxWaitMillis: w.wait,
		MaxBytes: 1 << 24, MaxRecords: records, BatchSize: records,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}
	if w.exact {
		req.ShareAcquireMode = 1
	}
	resp := w.call(req).(*kmsg.ShareFetchResponse)
	w.must(resp.ErrorCode)
	for _, t := range resp.Topics {
		w.must(t.Partitions[0].ErrorCode)
		acquired = t.Partitions[0].AcquiredRecords
	}
	return acquired
}

// takes checks what a fetch acquires, written as "first-last:deliveries" for each range.
func (w *worker) takes(records int32, want string) {
	w.t.Helper()
	var ranges []string
	for _, a := range w.acquire(records) {
		ranges = append(ranges, fmt.Sprintf("%d-%d:%d", a.FirstOffset, a.LastOffset, a.DeliveryCount))
	}
	w.expect(w.id+" acquired", strings.Join(ranges, " "), want)
}

func (w *worker) acknowledge(first, last int64, types ...int8) int16 {
	w.t.Helper()
	resp := w.call(&kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: new("g"), MemberID: &w.id, ShareSessionEpoch: w.epoch, IsRenewAck: types[0] == renew,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: w.topicID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{
			AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}},
		}}}},
	}).(*kmsg.ShareAcknowledgeResponse)
	w.must(resp.ErrorCode)
	return resp.Topics[0].Partitions[0].ErrorCode
}

func (w *worker) says(first, last int64, types ...int8) {
	w.t.Helper()
	w.must(w.acknowledge(first, last, types...))
}
