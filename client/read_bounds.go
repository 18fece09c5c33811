package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/nativewire"
)

// cutAtStops makes a read look as if each partition ended where StopBefore says.
func (c *Consumer) cutAtStops(cursors []*cursor, partitions []nativewire.PartitionRecords) {
	for i, cur := range cursors {
		stop, bounded := c.config.StopBefore[cur.TopicPartition]
		p := &partitions[i]
		if !bounded || p.Error.Valid {
			continue
		}
		stop = max(stop, cur.askedFrom)
		p.Records = slices.DeleteFunc(p.Records, func(r nativewire.Record) bool { return r.Offset >= stop })
		p.Next.Offset, p.Latest = min(p.Next.Offset, stop), min(p.Latest, stop)
	}
}

// movedNone reports whether a read has brought no partition any further.
func movedNone(cursors []*cursor, partitions []nativewire.PartitionRecords) bool {
	for i, p := range partitions {
		if !p.Error.Valid && p.Next.Offset != cursors[i].askedFrom {
			return false
		}
	}
	return true
}

// failWithheld gives an error to the partitions that are known to have more, if a read has
// brought nothing. A server answers so when its bucket is slow, and that must not pass for the end.
func failWithheld(cursors []*cursor, partitions []nativewire.PartitionRecords) {
	if !movedNone(cursors, partitions) {
		return
	}
	for i, cur := range cursors {
		if p := &partitions[i]; !p.Error.Valid && cur.askedFrom < min(cur.readableEnd, p.Latest) {
			p.Error = nativewire.Some(fmt.Sprintf("%s: the server has not got the records of %v at hand", nativewire.CodeUnavailable, cur.TopicPartition))
		}
	}
}

// noteUnavailable tells the hook of a read's first partition that will be asked for again.
func (c *Consumer) noteUnavailable(partitions []nativewire.PartitionRecords) {
	for _, p := range partitions {
		if !p.Error.Valid {
			continue
		}
		if err := serverError(p.Error.Value); errors.Is(err, ErrUnavailable) {
			c.client.config.noteRetry(RetryEvent{Request: "Read", Wait: lookAgain, Err: err})
			return
		}
	}
}
