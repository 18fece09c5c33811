package store_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/kafkawire"
)

// clients are the simulation's workload. They outlive the engine's crashes.
type clients struct {
	producerIDs   []int64
	streams       []*stream
	transactors   []*transactor
	administering bool
}

// stream is an idempotent producer's batches to one partition.
type stream struct {
	partition *partition
	producer  kafkawire.Producer
	// unacked starts with the oldest batch that is not known to be durable, and
	// next is the one of them to send next.
	unacked []*batch
	next    int
}

type batch struct {
	bytes   kafkawire.Batch
	records []*record
	durable bool
}

// transactor is a transactional producer, on Kafka's first flow or that of KIP-890.
type transactor struct {
	id        string
	kip890    bool
	busy      bool
	producer  kafkawire.Producer // Its id is -1 while it has to start again.
	sequences map[*partition]int32
	current   *transaction
	// retry is the request under way, which a restart of the engine may see again.
	retry func()
	// mustBeFenced is set if the data has gone back since it got its producer.
	mustBeFenced bool
}

const (
	retention    = 2 * time.Second
	offsetsGroup = "readers"
)

func (s *simulation) setUp() {
	for _, policy := range []string{"keep", "compact", "expire"} {
		if !s.t.Failed() {
			s.createTopic(policy)
			s.drain()
		}
	}
	for i := 0; i < 3 && !s.t.Failed(); i++ {
		s.addProducer()
		s.drain()
	}
	for i := range 2 {
		s.transactors = append(s.transactors, &transactor{id: fmt.Sprint("txn", i), kip890: i == 0, producer: kafkawire.NoProducer})
	}
}

func (s *simulation) addProducer() {
	ask(s, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}, nil, func(r *kmsg.InitProducerIDResponse) {
		if r.ErrorCode == 0 {
			s.granted(r.ProducerID, r.ProducerEpoch)
			s.producerIDs = append(s.producerIDs, r.ProducerID)
		}
	})
}

func (s *simulation) act() {
	topic := s.topics[s.rng.IntN(len(s.topics))]
	if topic.existence == absent {
		topic = s.topics[0]
	}
	p := topic.partitions[s.rng.IntN(len(topic.partitions))]
	switch n := s.rng.IntN(100); {
	case n < 2:
		s.addProducer()
	case n < 17:
		s.produce(p, s.newBatch(p, kafkawire.NoProducer, "", nil), int16(s.rng.IntN(3)-1), nil, func(int16) {})
	case n < 27 && topic.existence == present:
		s.produceIdempotently(s.streamTo(p))
	case n < 45 && len(s.streams) > 0:
		s.produceIdempotently(s.streams[len(s.streams)-1-s.rng.IntN(min(len(s.streams), 3))])
	case n < 77:
		s.transact(s.transactors[s.rng.IntN(len(s.transactors))], p)
	case n < 90:
		s.readSome(p)
	case n < 95:
		s.commitOffset()
	case n < 97:
		s.trim(p)
	case s.administering:
	case n < 99 && len(s.topics) < 6:
		s.createTopic([]string{"keep", "compact", "expire"}[s.rng.IntN(3)])
	case topic != s.topics[0]:
		s.deleteTopic(topic)
	}
}

func (s *simulation) createTopic(policy string) {
	t := &topic{name: fmt.Sprint(policy, len(s.topics)), policy: policy}
	for i := range 1 + s.rng.Int32N(2) {
		t.partitions = append(t.partitions, &partition{topic: t, index: i, durable: map[int64]*record{}, buffered: map[int64]*record{}})
	}
	s.topics, s.administering = append(s.topics, t), true
	configs := []kmsg.CreateTopicsRequestTopicConfig{{Name: "segment.ms", Value: new(fmt.Sprint(100 + s.rng.IntN(1500)))}}
	switch policy {
	case "compact":
		configs = append(configs, kmsg.CreateTopicsRequestTopicConfig{Name: "cleanup.policy", Value: new("compact")},
			kmsg.CreateTopicsRequestTopicConfig{Name: "delete.retention.ms", Value: new("500")})
	case "expire":
		configs = append(configs, kmsg.CreateTopicsRequestTopicConfig{Name: "retention.ms", Value: new(fmt.Sprint(retention.Milliseconds()))})
	}
	s.note("create %s", t.name)
	req := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: t.name, NumPartitions: int32(len(t.partitions)), ReplicationFactor: 1, Configs: configs},
	}}
	ask(s, req, func() { s.administering = false }, func(r *kmsg.CreateTopicsResponse) {
		if r.Topics[0].ErrorCode == 0 {
			t.existence = present
		}
	})
}

func (s *simulation) deleteTopic(t *topic) {
	s.note("delete %s", t.name)
	t.existence, t.deletionAsked, s.administering = inDoubt, true, true
	req := &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 1000, TopicNames: []string{t.name}}
	ask(s, req, func() { s.administering = false }, func(r *kmsg.DeleteTopicsResponse) {
		if r.Topics[0].ErrorCode == 0 {
			t.existence = absent
			s.counts["deleted topics"]++
		}
	})
}

func (s *simulation) trim(p *partition) {
	if p.topic.policy == "compact" {
		return
	}
	offset := s.rng.Int64N(p.end + 1)
	s.note("trim %v to %d", p, offset)
	p.trimAsked = max(p.trimAsked, offset)
	ask(s, &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: p.topic.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.index, Offset: offset}}},
	}}, nil, func(r *kmsg.DeleteRecordsResponse) {
		if r.Topics[0].Partitions[0].ErrorCode == 0 {
			p.trimmed = max(p.trimmed, offset)
		}
	})
}

func (s *simulation) commitOffset() {
	// Until the offsets topic exists a commit waits for it, and one on another connection
	// can overtake it. So, as clients do, look the coordinator up first.
	if !s.hasOffsetsTopic() {
		ask(s, &kmsg.FindCoordinatorRequest{CoordinatorKey: offsetsGroup}, nil, func(*kmsg.FindCoordinatorResponse) {})
		return
	}
	s.offsetSent++
	offset := s.offsetSent
	s.note("commit offset %d", offset)
	ask(s, &kmsg.OffsetCommitRequest{Version: 8, Group: offsetsGroup, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: s.topics[0].name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1, Metadata: new(fmt.Sprint(offset))}}},
	}}, nil, func(r *kmsg.OffsetCommitResponse) {
		if r.Topics[0].Partitions[0].ErrorCode == 0 {
			s.offsetStored = max(s.offsetStored, offset)
			s.counts["offset commits"]++
		}
	})
}

func (s *simulation) hasOffsetsTopic() (has bool) {
	s.engine.EachTopic(func(t embedded.TopicStats) { has = has || t.Name == "__consumer_offsets" })
	return has
}

// newBatch gives each record its number as its value. A writer's records must stay in order.
func (s *simulation) newBatch(p *partition, producer kafkawire.Producer, writer string, txn *transaction) *batch {
	b := new(batch)
	var records []kafkawire.Record
	for range 1 + s.rng.IntN(3) {
		r := &record{id: len(s.records), partition: p, writer: writer, txn: txn, key: fmt.Sprint("k", s.rng.IntN(5)), sent: time.Now(), offset: -1}
		r.value = fmt.Sprint(r.id, " ", strings.Repeat(string(rune('a'+r.id%26)), s.rng.IntN(16)*s.rng.IntN(50)))
		s.records, b.records = append(s.records, r), append(b.records, r)
		records = append(records, kafkawire.Record{Timestamp: r.sent.UnixMilli(), Key: []byte(r.key), Value: []byte(r.value)})
	}
	b.bytes = kafkawire.BuildBatch(nil, producer, records...)
	return b
}

func (s *simulation) produce(p *partition, b *batch, acks int16, by *transactor, then func(code int16)) {
	req := &kmsg.ProduceRequest{Version: 11, Acks: acks, Topics: []kmsg.ProduceRequestTopic{
		{Topic: p.topic.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.index, Records: slices.Clone(b.bytes)}}},
	}}
	if by != nil {
		req.TransactionID = &by.id
		if by.kip890 {
			req.Version = 12
		}
	}
	// Two clients that wait for ids get them in either order, so the trace leaves them out.
	s.note("produce %d records from %d to %v with acks=%d at sequence %d", len(b.records), b.records[0].id, p, acks, b.bytes.BaseSequence())
	ask(s, req, nil, func(r *kmsg.ProduceResponse) {
		answer := r.Topics[0].Partitions[0]
		s.note("record %d: offset %d, error %d", b.records[0].id, answer.BaseOffset, answer.ErrorCode)
		if answer.ErrorCode == 0 {
			if b.records[0].offset >= 0 {
				s.counts["duplicates"]++
			}
			b.durable = b.durable || acks == -1 || by != nil
			for i, record := range b.records {
				s.acknowledged(record, answer.BaseOffset+int64(i), acks == -1 || by != nil)
			}
		}
		then(answer.ErrorCode)
	})
}

func (s *simulation) streamTo(p *partition) *stream {
	id := s.producerIDs[s.rng.IntN(len(s.producerIDs))]
	for _, st := range s.streams {
		if st.partition == p && st.producer.ID == id {
			return st
		}
	}
	s.streams = append(s.streams, &stream{partition: p, producer: kafkawire.Producer{ID: id}})
	return s.streams[len(s.streams)-1]
}

// produceIdempotently keeps up to five batches in flight, and now and then
// sends them all again as if their replies had been lost.
func (s *simulation) produceIdempotently(st *stream) {
	if st.next == 5 || s.chance(15) {
		st.next = 0
	}
	if st.next == len(st.unacked) {
		b := s.newBatch(st.partition, st.producer, fmt.Sprint(st.producer.ID), nil)
		st.unacked = append(st.unacked, b)
		st.producer.BaseSequence += int32(len(b.records))
	}
	s.send(st, []int16{-1, -1, 1}[s.rng.IntN(3)])
}

func (s *simulation) send(st *stream, acks int16) {
	b, oldest := st.unacked[st.next], st.next == 0
	st.next++
	s.produce(st.partition, b, acks, nil, func(code int16) {
		if code == kerr.OutOfOrderSequenceNumber.Code && oldest {
			s.fail("record %d is refused as out of order, but everything before it was acknowledged", b.records[0].id)
		}
		for len(st.unacked) > 0 && st.unacked[0].durable {
			st.unacked, st.next = st.unacked[1:], max(st.next-1, 0)
		}
		if code != 0 {
			st.next = 0
		}
	})
}

func (s *simulation) reconnect() {
	for _, st := range s.streams {
		st.next = 0
	}
}

// outcome ends a transactor's request, and reports whether it succeeded. After
// a fault of the disk it may try again; otherwise it gives its transaction up.
func (s *simulation) outcome(x *transactor, code int16) bool {
	x.busy = false
	if x.mustBeFenced && code == 0 {
		s.fail("torn: %s goes on although the data has gone back", x.id)
	} else if x.mustBeFenced {
		s.counts["fenced producers"]++
	}
	if (code == kerr.KafkaStorageError.Code || code == kerr.CoordinatorNotAvailable.Code) && s.chance(70) {
		return false
	}
	x.retry = nil
	if code != 0 {
		x.producer, x.current = kafkawire.NoProducer, nil
	}
	return code == 0
}

func (s *simulation) transact(x *transactor, p *partition) {
	if x.busy {
		return
	}
	if x.current == nil && x.producer.ID >= 0 {
		x.current = &transaction{id: int64(len(s.transactions)), owner: x.id}
		s.transactions = append(s.transactions, x.current)
	}
	switch n := s.rng.IntN(100); {
	case x.retry != nil:
	case x.producer.ID < 0 || n < 2:
		x.retry = func() { s.initTransactor(x) }
	case n < 55 || !x.current.begun:
		producer := x.producer
		producer.BaseSequence = x.sequences[p]
		b := s.newBatch(p, producer, x.id, x.current)
		x.sequences[p] += int32(len(b.records))
		x.retry = func() { s.produceInTransaction(x, p, b) }
	case n < 68:
		x.retry = func() { s.commitOffsetInTransaction(x) }
	default:
		commit := n < 90
		x.retry = func() { s.endTransaction(x, commit) }
	}
	x.busy = true
	x.retry()
}

func (s *simulation) initTransactor(x *transactor) {
	s.note("init %s", x.id)
	x.producer, x.current, x.mustBeFenced = kafkawire.NoProducer, nil, false
	req := &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &x.id, TransactionTimeoutMillis: 500 + s.rng.Int32N(4000), ProducerID: -1, ProducerEpoch: -1}
	ask(s, req, nil, func(r *kmsg.InitProducerIDResponse) {
		if s.outcome(x, r.ErrorCode) {
			s.granted(r.ProducerID, r.ProducerEpoch)
			x.producer, x.sequences = kafkawire.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch, Transactional: true}, map[*partition]int32{}
		}
	})
}

// afterEnrolling sends the request with which the first flow adds to a transaction.
func afterEnrolling[R kmsg.Response](s *simulation, x *transactor, req kmsg.Request, code func(R) int16, then func()) {
	if x.kip890 {
		then()
		return
	}
	ask(s, req, nil, func(r R) {
		if code(r) == 0 {
			then()
		} else {
			s.outcome(x, code(r))
		}
	})
}

func (s *simulation) produceInTransaction(x *transactor, p *partition, b *batch) {
	afterEnrolling(s, x, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: x.id, ProducerID: x.producer.ID, ProducerEpoch: x.producer.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.topic.name, Partitions: []int32{p.index}}},
	}, func(r *kmsg.AddPartitionsToTxnResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }, func() {
		s.produce(p, b, []int16{-1, 1}[s.rng.IntN(2)], x, func(code int16) {
			if s.outcome(x, code) {
				x.current.begun = true
			}
		})
	})
}

// commitOffsetInTransaction stores the transaction's number, in a group named after its owner.
func (s *simulation) commitOffsetInTransaction(x *transactor) {
	s.note("%s adds an offset to transaction %d", x.id, x.current.id)
	req := &kmsg.TxnOffsetCommitRequest{
		Version: 3, TransactionalID: x.id, Group: x.id, ProducerID: x.producer.ID, ProducerEpoch: x.producer.Epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.topics[0].name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Offset: x.current.id, LeaderEpoch: -1, Metadata: new(fmt.Sprint(x.current.id))},
		}}},
	}
	if x.kip890 {
		req.Version = 5
	}
	afterEnrolling(s, x, &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: x.id, ProducerID: x.producer.ID, ProducerEpoch: x.producer.Epoch, Group: x.id},
		func(r *kmsg.AddOffsetsToTxnResponse) int16 { return r.ErrorCode }, func() {
			ask(s, req, nil, func(r *kmsg.TxnOffsetCommitResponse) {
				if s.outcome(x, r.Topics[0].Partitions[0].ErrorCode) {
					x.current.hasOffset = true
				}
			})
		})
}

func (s *simulation) endTransaction(x *transactor, commit bool) {
	txn := x.current
	s.note("%s ends transaction %d, commit=%v", x.id, txn.id, commit)
	txn.commitAsked = commit
	req := &kmsg.EndTxnRequest{Version: 3, TransactionalID: x.id, ProducerID: x.producer.ID, ProducerEpoch: x.producer.Epoch, Commit: commit}
	if x.kip890 {
		req.Version = 5
	}
	ask(s, req, nil, func(r *kmsg.EndTxnResponse) {
		if !s.outcome(x, r.ErrorCode) {
			return
		}
		s.decided(txn, commit, "its acknowledgement")
		s.counts[map[bool]string{true: "commits", false: "aborts"}[commit]]++
		x.current = nil
		if x.kip890 {
			x.producer.ID, x.producer.Epoch, x.sequences = r.ProducerID, r.ProducerEpoch, map[*partition]int32{}
		}
	})
}

// conclude has every batch stored and every transaction ended, which a sound disk must allow.
func (s *simulation) conclude() {
	for _, st := range s.streams {
		for left := len(st.unacked); left > 0 && st.partition.topic.existence == present && !s.t.Failed(); left = len(st.unacked) {
			st.next = 0
			s.send(st, -1)
			s.drain()
			if len(st.unacked) == left {
				s.fail("a sound disk refuses record %d", st.unacked[0].records[0].id)
			}
		}
	}
	for _, x := range s.transactors {
		for range 2 { // The first request may only abort what is open.
			s.initTransactor(x)
			s.drain()
		}
		if x.producer.ID < 0 {
			s.fail("%s cannot start again on a sound disk", x.id)
		}
	}
	s.concluded = true
}
