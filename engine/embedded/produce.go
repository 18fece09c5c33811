package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

// quickBytes is how many bytes of records an event loop may check itself.
const quickBytes = 2 << 20

func (e *Engine) isQuick(req *kmsg.ProduceRequest) bool {
	work, partitions := 0, 0
	for i := range req.Topics {
		rt := &req.Topics[i]
		if t, _, _ := e.catalog.partition(api.ByID(req), rt.TopicID, rt.Topic, 0); t != nil && t.settings.Recompress {
			return false
		}
		partitions += len(rt.Partitions)
		if partitions > widePartitions {
			return false
		}
		for j := range rt.Partitions {
			b := kafkawire.Batch(rt.Partitions[j].Records)
			if len(b) < kafkawire.BatchHeaderBytes {
				continue
			}
			if len(b) > quickBytes {
				return false
			}
			bound, known := b.DecompressedBound()
			work += max(bound, len(b))
			if !known || work > quickBytes {
				return false
			}
		}
	}
	return true
}

// produceCall is one Produce on its way through the store, as one change.
type produceCall struct {
	request *engine.Request
	req     *kmsg.ProduceRequest
	resp    kmsg.ProduceResponse
	change  store.Change
	// targets has an element for each of change.Appends.
	targets []produceTarget
	// explained counts the error messages given, and grown what recompression has added.
	explained, grown int
	// holdsSlot is set while one of the engine's recompressSlots covers grown.
	holdsSlot bool
	engine    *Engine
}

// maxExplanations bounds a reply's error messages, each far larger than what it is about.
const maxExplanations = 1000

type produceTarget struct {
	topic  *topic
	answer *kmsg.ProduceResponseTopicPartition
}

// produce serves v3 and later. The batches are stored as they were sent, apart
// from their offsets and what the topic's configs call for. Unless slow is set,
// the request must be quick, and then produce does not block.
func (e *Engine) produce(r *engine.Request, req *kmsg.ProduceRequest, holder limit.Holder, slow bool) {
	p := &produceCall{engine: e, request: r, req: req, change: store.Change{Buffered: req.Acks != -1}}
	p.resp.Version, p.resp.Topics = req.Version, make([]kmsg.ProduceResponseTopic, len(req.Topics))
	now, transactional := time.Now().UnixMilli(), false
	for i := range req.Topics {
		rt, answers := &req.Topics[i], &p.resp.Topics[i]
		answers.Topic, answers.TopicID = rt.Topic, rt.TopicID
		answers.Partitions = make([]kmsg.ProduceResponseTopicPartition, len(rt.Partitions))
		for j := range rt.Partitions {
			rp, answer := &rt.Partitions[j], &answers.Partitions[j]
			answer.Default()
			answer.Partition, answer.BaseOffset = rp.Partition, -1
			t, l, err := e.catalog.partition(api.ByID(req), rt.TopicID, rt.Topic, rp.Partition)
			var b kafkawire.Batch
			if err == nil {
				b, err = e.sentBatch(req, t, rp.Records)
			}
			if err != nil {
				p.fail(answer, nil, err)
				continue
			}
			if slow {
				b, err = p.prepareSlowly(&t.settings, b, now)
			} else {
				b, err = e.prepare(&t.settings, b, now, e.opts.wholeBytes())
			}
			if err != nil {
				p.fail(answer, l, err)
				continue
			}
			transactional = transactional || b.Transactional()
			if transactional || int64(b.RecordCount()) >= t.settings.FlushMessages {
				p.change.Buffered = false
			}
			p.change.Appends = append(p.change.Appends, store.Append{Log: l, Batch: b, Holder: holder, Essential: t.Name == engine.StateName})
			p.targets = append(p.targets, produceTarget{t, answer})
		}
	}
	if p.grown <= 0 {
		p.releaseSlot()
	}
	if r.LowPriority && p.grown <= 0 {
		for i := range p.change.Appends {
			e.store.Preplace(&p.change.Appends[i])
		}
	}
	p.change.Done = p.finish
	if transactional && e.submitTransactional(p) {
		return
	}
	switch {
	case len(p.targets) == 0:
		p.finish(nil)
	case len(p.targets) > widePartitions:
		p.submitInPieces()
	default:
		e.store.Submit(&p.change)
	}
}

// sentBatch finds one partition's batch, if the request allows for it.
func (e *Engine) sentBatch(req *kmsg.ProduceRequest, t *topic, records []byte) (kafkawire.Batch, error) {
	b, err := kafkawire.SoleBatch(records)
	switch {
	case err != nil:
		return nil, err
	case b.Codec() == kafkawire.Zstd && req.Version < 7:
		return nil, engine.Errorf(kerr.UnsupportedCompressionType, "zstd needs Produce v7 or later")
	case req.Acks < -1 || req.Acks > 1:
		return nil, kerr.InvalidRequiredAcks
	case e.showsGroups(t):
		return nil, errInternalTopic
	}
	return b, nil
}

// prepareSlowly is prepare for a batch that may have to wait for memory.
func (p *produceCall) prepareSlowly(s *settings.Topic, b kafkawire.Batch, nowMs int64) (kafkawire.Batch, error) {
	e := p.engine
	if limit := e.opts.wholeBytes(); p.grown > limit {
		return nil, engine.Errorf(kerr.MessageTooLarge, "the topics' compression.type makes the request grow by over %d bytes", limit)
	}
	if s.Recompress && !p.holdsSlot {
		e.recompressSlots <- struct{}{}
		p.holdsSlot = true
	}
	returned := false
	defer func() {
		if !returned { // A panic must not keep the slot from other clients.
			p.releaseSlot()
		}
	}()
	stored, err := e.prepareWhole(s, b, nowMs)
	if errors.Is(err, kafkawire.ErrBatchTooLarge) && e.opts.MaxDecompressedBytes > e.opts.wholeBytes() {
		stored, err = e.prepareAsStream(s, b, nowMs)
	}
	returned = true
	if err == nil {
		p.grown += len(stored) - len(b)
	}
	return stored, err
}

// prepareWhole takes a codec slot for just one batch, so that a long request does
// not keep the others waiting.
func (e *Engine) prepareWhole(s *settings.Topic, b kafkawire.Batch, nowMs int64) (kafkawire.Batch, error) {
	if b.Codec() != kafkawire.Uncompressed || s.Recompress {
		e.codecSlots <- struct{}{}
		defer func() { <-e.codecSlots }()
	}
	return e.prepare(s, b, nowMs, e.opts.wholeBytes())
}

func (e *Engine) prepareAsStream(s *settings.Topic, b kafkawire.Batch, nowMs int64) (kafkawire.Batch, error) {
	e.streamMu.Lock()
	defer e.streamMu.Unlock()
	return e.prepare(s, b, nowMs, e.opts.MaxDecompressedBytes)
}

func (p *produceCall) releaseSlot() {
	if p.holdsSlot {
		p.holdsSlot = false
		<-p.engine.recompressSlots
	}
}

// prepare checks a batch against its topic, and returns the batch to store. Its
// records may decompress to limit bytes.
func (e *Engine) prepare(s *settings.Topic, b kafkawire.Batch, nowMs int64, limit int) (kafkawire.Batch, error) {
	if err := checkBatchSize(b, s); err != nil {
		return nil, err
	}
	rules := kafkawire.Rules{
		MaxDecompressedBytes: limit, MaxRecordBytes: s.MaxDecompressedRecordBytes,
		RequireKeys: s.Compact, MinTimestamp: math.MinInt64, MaxTimestamp: math.MaxInt64,
	}
	if !s.LogAppendTime {
		rules.MinTimestamp, rules.MaxTimestamp = nowMs-s.TimestampBeforeMaxMs, nowMs+min(s.TimestampAfterMaxMs, math.MaxInt64-nowMs)
	}
	timestamp, err := b.Validate(rules)
	if err != nil {
		return nil, err
	}
	if s.LogAppendTime {
		timestamp = nowMs
	}
	b.SetMaxTimestamp(timestamp, s.LogAppendTime)
	if !s.Recompress || b.Codec() == s.Codec {
		return b, nil
	}
	if b, err = b.RecompressWithin(s.Codec, limit, min(s.MaxMessageBytes, store.MaxBatchBytes)); err != nil {
		return nil, err
	}
	return b, checkBatchSize(b, s)
}

func checkBatchSize(b kafkawire.Batch, s *settings.Topic) error {
	if limit := min(s.MaxMessageBytes, store.MaxBatchBytes); len(b) > limit {
		return engine.Errorf(kerr.MessageTooLarge, "the batch has %d bytes, and the topic's max.message.bytes is %d", len(b), limit)
	}
	if int64(len(b)) > s.SegmentBytes {
		return engine.Errorf(kerr.RecordListTooLarge, "the batch has %d bytes, and the topic's segment.bytes is %d", len(b), s.SegmentBytes)
	}
	return nil
}

// blameNoOffset has the codes with which Kafka leaves the log's start out.
var blameNoOffset = []int16{kerr.MessageTooLarge.Code, kerr.RecordListTooLarge.Code, kerr.CorruptMessage.Code, kerr.UnknownTopicOrPartition.Code}

// fail reports one partition's error. l is nil if the batch never reached a log.
func (p *produceCall) fail(answer *kmsg.ProduceResponseTopicPartition, l *store.Log, err error) {
	answer.ErrorCode = codeForOldClient(codeOf(err), p.req.Version <= 3)
	if l != nil && !slices.Contains(blameNoOffset, answer.ErrorCode) {
		bounds, _ := l.Bounds()
		answer.LogStartOffset = bounds.Start
	}
	if p.explained >= maxExplanations {
		return
	}
	records, _ := errors.AsType[kafkawire.RecordErrors](err)
	answer.ErrorMessage, p.explained = messageOf(err), p.explained+1+len(records)
	for _, r := range records {
		answer.ErrorRecords = append(answer.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: r.Index, ErrorMessage: messageOf(r.Err)})
	}
}

func (p *produceCall) finish(commitErr error) {
	p.releaseSlot()
	result := engine.Result{Response: &p.resp, NoReply: p.req.Acks == 0}
	for i, target := range p.targets {
		a := &p.change.Appends[i]
		if err := cmp.Or(commitErr, a.Err); err != nil {
			p.fail(target.answer, a.Log, err)
			continue
		}
		bounds, _ := a.Log.Bounds()
		target.answer.BaseOffset, target.answer.LogStartOffset = a.BaseOffset, bounds.Start
		if target.topic.settings.LogAppendTime {
			target.answer.LogAppendTime = a.Timestamp
		}
		result.Duplicate = result.Duplicate || a.Duplicate
	}
	if result.NoReply {
		result.Err = p.firstFailure()
	}
	// This is usually the committer, which one client's reply must not bring down.
	lane.Do(p.engine.opts.Logger, func() { p.request.Done(result) }, p.request.Fail)
}

// firstFailure is for acks=0, where a closed connection is the only way to tell the client.
func (p *produceCall) firstFailure() error {
	for _, t := range p.resp.Topics {
		for _, answer := range t.Partitions {
			if answer.ErrorCode != 0 {
				return fmt.Errorf("a write with acks=0 to partition %d of %q failed: %w", answer.Partition, t.Topic, kerr.ErrorForCode(answer.ErrorCode))
			}
		}
	}
	return nil
}
