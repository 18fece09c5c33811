package upstream

import (
	"context"
	"iter"
	"maps"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The isolation levels of ListOffsets, which then gives the high watermark or the last stable offset.
const (
	readUncommitted int8 = 0
	readCommitted   int8 = 1
)

// marker orders one session's inquiries at one broker.
type marker struct {
	// turn is held by the one inquiry that is out.
	turn chan struct{}
	// late says that a fetch has waited for that one in vain, so that no other need wait.
	late atomic.Bool
}

// inquiry asks one leader where some partitions end.
type inquiry struct {
	*marker
	leader *broker
	// slots are keyed by name, as ListOffsets wants. Only the fetch looks into them.
	slots map[partitionKey]*slot
	// stable holds the last stable offsets seen before.
	stable map[partitionKey]int64
	due    time.Time

	// found is set before done is closed.
	found map[partitionKey]marks
	done  chan struct{}
}

func (q *inquiry) isDone() bool { return isClosed(q.done) }

// run outlasts its fetch once it has begun to ask, since to stop would cost a connection.
func (q *inquiry) run(wanted context.Context, user *session, clientID string) {
	defer close(q.done)
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-wanted.Done():
		return
	}
	ctx, cancel := context.WithTimeout(user.waiting, answerTimeout)
	defer cancel()
	_ = q.leader.with(ctx, user, func(c *conn) error { // After a failure the offsets are unknown.
		ends, err := c.listEnds(clientID, readUncommitted, maps.Keys(q.stable))
		if err != nil {
			return err
		}
		// A last stable offset that had already reached this end cannot have moved.
		stable := q.stable
		if !maps.Equal(ends, stable) {
			if stable, err = c.listEnds(clientID, readCommitted, maps.Keys(q.stable)); err != nil {
				return err
			}
		}
		q.found = map[partitionKey]marks{}
		for key, end := range ends {
			if lastStable, ok := stable[key]; ok {
				q.found[key] = marks{highWatermark: max(end, lastStable), lastStable: lastStable}
			}
		}
		return nil
	})
}

// listEnds leaves out the partitions that the broker refuses. They are keyed by name.
func (c *conn) listEnds(clientID string, isolation int8, partitions iter.Seq[partitionKey]) (map[partitionKey]int64, error) {
	const latest = -1
	req := &kmsg.ListOffsetsRequest{Version: min(c.serves[kmsg.ListOffsets].Max, 7), ReplicaID: -1, IsolationLevel: isolation}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for key := range partitions {
		byTopic[key.name] = append(byTopic[key.name], kmsg.ListOffsetsRequestTopicPartition{Partition: key.partition, CurrentLeaderEpoch: -1, Timestamp: latest})
	}
	for name, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: partitions})
	}
	resp, err := ask[*kmsg.ListOffsetsResponse](c, clientID, req)
	if err != nil {
		return nil, err
	}
	ends := map[partitionKey]int64{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				ends[partitionKey{topicKey{name: t.Topic}, p.Partition}] = p.Offset
			}
		}
	}
	return ends, nil
}
