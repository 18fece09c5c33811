package embedded

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

// writeTxnMarkers serves v1 and v2, with which an operator ends a transaction in
// chosen partitions (KIP-664). As in Kafka, the coordinator is not told.
func (c *call) writeTxnMarkers(req *kmsg.WriteTxnMarkersRequest) (*kmsg.WriteTxnMarkersResponse, error) {
	var change store.Change
	var answers markerAnswers
	var appended []markerTarget
	now := time.Now().UnixMilli()
	for _, m := range req.Markers {
		marked := map[*store.Log]bool{}
		for _, rt := range m.Topics {
			for _, partition := range rt.Partitions {
				l, err := c.catalog.named(rt.Topic).log(partition)
				if err == nil && (m.ProducerID < 0 || m.ProducerEpoch == -1) {
					err = kerr.UnknownServerError
				} else if err == nil {
					_, err = l.Bounds()
				}
				target := markerTarget{m.ProducerID, rt.Topic, partition}
				*answers.code(target) = codeOf(err)
				if err != nil || marked[l] {
					continue
				}
				marked[l], appended = true, append(appended, target)
				change.Appends = append(change.Appends, store.Append{
					Log: l, Batch: kafkawire.BuildMarker(m.ProducerID, m.ProducerEpoch, m.Committed, m.CoordinatorEpoch, now),
					Check: func(known store.Producer) error { return checkMarker(&m, known) },
				})
			}
		}
	}
	commitErr := c.store.Apply(context.Background(), &change)
	for i, target := range appended {
		*answers.code(target) = codeOf(cmp.Or(commitErr, change.Appends[i].Err))
	}
	return &answers.resp, nil
}

// checkMarker refuses a marker that is older than what the partition has seen.
// Under KIP-890 a marker has the epoch after its transaction's.
func checkMarker(m *kmsg.WriteTxnMarkersRequestMarker, known store.Producer) error {
	mustBump := m.TransactionVersion >= 2 && known.TransactionStart >= 0 && known.Epoch < math.MaxInt16
	switch {
	case m.ProducerEpoch < known.Epoch, m.ProducerEpoch == known.Epoch && mustBump:
		return kerr.InvalidProducerEpoch
	case m.CoordinatorEpoch < known.CoordinatorEpoch:
		return kerr.TransactionCoordinatorFenced
	}
	return nil
}

type markerTarget struct {
	producerID int64
	topic      string
	partition  int32
}

// markerAnswers builds a response that has each producer, topic and partition once.
type markerAnswers struct {
	resp               kmsg.WriteTxnMarkersResponse
	producers          map[int64]int
	topics, partitions map[markerTarget]int
}

// code returns the place of a target's error code, until the next call.
func (a *markerAnswers) code(t markerTarget) *int16 {
	producer := findOrAdd(&a.resp.Markers, &a.producers, t.producerID, kmsg.WriteTxnMarkersResponseMarker{ProducerID: t.producerID})
	topic := findOrAdd(&producer.Topics, &a.topics, markerTarget{t.producerID, t.topic, 0}, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.topic})
	return &findOrAdd(&topic.Partitions, &a.partitions, t, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: t.partition}).ErrorCode
}

// findOrAdd returns the element of list that index has for key, adding fresh if there is none.
func findOrAdd[K comparable, E any](list *[]E, index *map[K]int, key K, fresh E) *E {
	i, ok := (*index)[key]
	if !ok {
		if *index == nil {
			*index = map[K]int{}
		}
		i, *list = len(*list), append(*list, fresh)
		(*index)[key] = i
	}
	return &(*list)[i]
}
