package embedded

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/store"
)

// The timestamps that ask for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	maxTimestamp        = -3
	earliestLocalOffset = -4
	latestTieredOffset  = -5
	earliestPendingTier = -6
)

// queryVersions has the first version of ListOffsets that knows each of them.
var queryVersions = map[int64]int16{
	latestOffset: 1, earliestOffset: 1, maxTimestamp: 7, earliestLocalOffset: 8, latestTieredOffset: 9, earliestPendingTier: 11,
}

func (c *call) listOffsets(req *kmsg.ListOffsetsRequest) (*kmsg.ListOffsetsResponse, error) {
	mentions := map[partitionKey]int{}
	var logs []*store.Log
	for _, rt := range req.Topics {
		c.beforeReading(c.catalog.named(rt.Topic))
		for _, rp := range rt.Partitions {
			mentions[partitionKey{topic: rt.Topic, partition: rp.Partition}]++
			l, _ := c.catalog.named(rt.Topic).log(rp.Partition)
			logs = append(logs, l)
		}
	}
	if err := c.awaitDurable(logs...); err != nil {
		return nil, err
	}

	resp := kmsg.NewPtrListOffsetsResponse()
	for _, rt := range req.Topics {
		answers := kmsg.ListOffsetsResponseTopic{Topic: rt.Topic}
		for _, rp := range rt.Partitions {
			key, l := partitionKey{topic: rt.Topic, partition: rp.Partition}, logs[0]
			logs = logs[1:]
			if mentions[key] == 0 {
				continue
			}
			found, err := store.NotFound, error(kerr.InvalidRequest)
			if mentions[key] == 1 {
				found, err = c.listOffset(req, &rp, l, c.isTiered(rt.Topic))
			}
			mentions[key] = 0
			a := kmsg.NewListOffsetsResponseTopicPartition()
			a.Partition, a.ErrorCode = rp.Partition, codeOf(err)
			c.noteFailure(err)
			if err == nil && found != store.NotFound {
				a.Offset, a.Timestamp, a.LeaderEpoch = found.Offset, found.Timestamp, l.EpochAt(found.Offset)
			}
			answers.Partitions = append(answers.Partitions, a)
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp, nil
}

func (c *call) listOffset(req *kmsg.ListOffsetsRequest, rp *kmsg.ListOffsetsRequestTopicPartition, l *store.Log, tiered bool) (store.Stamped, error) {
	if since, known := queryVersions[rp.Timestamp]; rp.Timestamp < 0 && (!known || req.Version < since) {
		return store.NotFound, kerr.UnsupportedVersion
	}
	if l == nil {
		return store.NotFound, kerr.UnknownTopicOrPartition
	}
	bounds, err := l.Bounds()
	if err == nil && req.Version >= 4 {
		err = c.checkLeaderEpoch(rp.CurrentLeaderEpoch)
	}
	end := bounds.End
	if req.IsolationLevel == 1 {
		end = bounds.Stable
	}
	switch {
	case err != nil:
		return store.NotFound, err
	case rp.Timestamp == latestTieredOffset || rp.Timestamp == earliestPendingTier:
		if !tiered {
			return store.NotFound, nil
		}
		return edgeOfBucket(rp.Timestamp, bounds.Start, l.Tiers().RemoteEnd), nil
	case rp.Timestamp == earliestLocalOffset:
		return store.Stamped{Offset: max(bounds.Start, l.Tiers().LocalStart), Timestamp: -1}, nil
	case rp.Timestamp == latestOffset:
		return store.Stamped{Offset: end, Timestamp: -1}, nil
	case rp.Timestamp == earliestOffset:
		return store.Stamped{Offset: bounds.Start, Timestamp: -1}, nil
	}

	var found store.Stamped
	if rp.Timestamp == maxTimestamp {
		found, err = l.FindLatest()
		if found == store.NotFound {
			found.Offset = bounds.Start // Among records without times, the first is the latest.
		}
	} else {
		found, err = l.FindTime(rp.Timestamp)
	}
	if found.Offset >= end {
		found = store.NotFound
	}
	return found, err
}
