package console

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

// writeTimeout leaves time for the audit trail and the answer.
const writeTimeout = 10 * time.Second

// written says where a record went, or would go. The sizes are -1 for null.
type written struct {
	Partition  int32 `json:"partition"`
	Offset     int64 `json:"offset"`
	KeyBytes   int   `json:"keyBytes"`
	ValueBytes int   `json:"valueBytes"`
}

// writeRecord creates no topic, and sends the record once, so that it is never stored twice.
func writeRecord(r *http.Request, v Viewer, d draft) (any, error) {
	ctx := r.Context()
	var partitions int
	err := v.WithAdmin(ctx, func(admin *kadm.Client) error {
		_, topic, err := lookUpTopic(ctx, admin, d.Topic)
		partitions = len(topic.Partitions)
		return err
	})
	if err != nil {
		return nil, err
	}
	record, err := d.encode(ctx, v)
	if err != nil {
		return nil, err
	}
	w := written{Partition: choosePartition(d.Partition, record.Key, partitions), Offset: -1, KeyBytes: sizeOf(record.Key), ValueBytes: sizeOf(record.Value)}
	if w.Partition < 0 || int(w.Partition) >= partitions {
		return nil, fail(http.StatusNotFound, "The topic %q has no partition %d. Its last is partition %d.", d.Topic, w.Partition, partitions-1)
	}
	if isPreview(r) {
		return w, nil
	}
	var reason string
	err = v.WithEngine(func(c *engine.Client) error {
		answer, err := produce(ctx, c, d.Topic, w.Partition, record)
		w.Offset, reason = answer.BaseOffset, orEmpty(answer.ErrorMessage)
		return err
	})
	v.AuditWrite(d.Topic, w.Partition, w.Offset, err)
	return w, topicRefusal(err, reason, "write to", d.Topic)
}

// choosePartition puts a key where Java's producer would.
func choosePartition(given *int32, key []byte, partitions int) int32 {
	switch {
	case given != nil:
		return *given
	case partitions == 0:
		return 0
	case key == nil:
		return rand.Int32N(int32(partitions))
	}
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions))
}

func sizeOf(data []byte) int {
	if data == nil {
		return -1
	}
	return len(data)
}

func produce(ctx context.Context, c *engine.Client, topic string, partition int32, record kafkawire.Record) (answer kmsg.ProduceResponseTopicPartition, _ error) {
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, int32(writeTimeout.Milliseconds())
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{
		{Partition: partition, Records: kafkawire.BuildBatch(nil, kafkawire.NoProducer, record)},
	}}}
	result, err := c.Send(ctx, &engine.Request{Body: req})
	if err != nil {
		return answer, err
	}
	answer = result.Response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}
