package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// errThrottled is of a kind that is tried again.
var errThrottled = errors.Join(fail(http.StatusServiceUnavailable, "The cluster is holding reads back."), kerr.OffsetNotAvailable)

// fetch is the Fetch of a pager.Topic. It does not wait for records.
func (t *reading) fetch(ctx context.Context, partition int32, offset int64, maxBytes int32) (answer *kmsg.FetchResponseTopicPartition, err error) {
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.FetchOffset, from.PartitionMaxBytes = partition, offset, maxBytes
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.MinBytes = -1, -1, 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	if !t.uncommitted {
		req.IsolationLevel = 1
	}
	_, err = engine.Ask(ctx, t.client, req, func(resp *kmsg.FetchResponse) error {
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return cmp.Or(kerr.ErrorForCode(resp.ErrorCode), engine.ErrUnanswered)
		}
		answer = &resp.Topics[0].Partitions[0]
		// An empty answer must mean that no record is left, and a throttled one does not.
		if answer.ErrorCode == 0 && len(answer.RecordBatches) == 0 && (resp.ThrottleMillis > 0 || answer.HighWatermark < 0) {
			return errThrottled
		}
		return cmp.Or(ctx.Err(), kerr.ErrorForCode(answer.ErrorCode))
	})
	return answer, err
}
