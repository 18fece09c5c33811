//go:build interop

package differential

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

func TestFetch(t *testing.T) {
	compareVersions(t, kmsg.Fetch, func(c *Conversation, version int16) {
		t := filled(c, "t", 2)
		Peek(c.Conn, 2, deleteRecordsRequest(t, 1, 4))
		for _, offset := range []int64{-1, 0, 3, 4, 8, 9, 10} {
			req := alsoFetch(fetchRequest(t, 0, offset), t, 1, offset)
			for req.IsolationLevel = range int8(2) {
				Ask(c.Conn, version, req)
			}
		}
		req := alsoFetch(alsoFetch(alsoFetch(fetchRequest(t, 2, 0), t, -1, 0), t, 0, 6), missingTopic(c), 0, 0)
		Ask(c.Conn, version, req)
		req.IsolationLevel = 1
		Ask(c.Conn, version, req)
		req.Topics = nil
		Ask(c.Conn, version, req)
		Ask(c.Conn, version, alsoFetch(fetchRequest(t, 0, 0), t, 0, 6))

		for _, epoch := range []int32{-2, 0, 1} {
			req := fetchRequest(t, 0, 6)
			req.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
			Ask(c.Conn, version, req)
		}
		for _, epoch := range []int32{0, 1} {
			for _, offset := range []int64{0, 6, 20} {
				req := fetchRequest(t, 1, offset)
				req.Topics[0].Partitions[0].LastFetchedEpoch = epoch
				Ask(c.Conn, version, req)
			}
		}
		req = fetchRequest(t, 0, 6)
		req.Rack = "elsewhere"
		Ask(c.Conn, version, req)
	})
}

func TestFetchLimits(t *testing.T) {
	compareVersions(t, kmsg.Fetch, func(c *Conversation, version int16) {
		t, batch := createTopic(c, "t", 3), sized(c, 100)
		for i := range int32(6) {
			Peek(c.Conn, 9, produceRequest(t, 1+i%2, batch))
		}
		size := int32(len(batch))
		for _, total := range []int32{0, 1, size, 2*size - 1, 2 * size, 4 * size} {
			for _, each := range []int32{0, 1, size, 2 * size, 10 * size} {
				req := alsoFetch(alsoFetch(fetchRequest(t, 0, 0), t, 2, 0), t, 1, 0)
				req.MaxBytes = total
				for i := range req.Topics[0].Partitions {
					req.Topics[0].Partitions[i].PartitionMaxBytes = each
				}
				Ask(c.Conn, version, req)
			}
		}
	})
}

func TestFetchWaits(t *testing.T) {
	compareVersions(t, kmsg.Fetch, func(c *Conversation, version int16) {
		t, reader := createTopic(c, "t", 1), c.Dial()
		poll := func(offset int64, minBytes int, wait time.Duration) *kmsg.FetchRequest {
			req := fetchRequest(t, 0, offset)
			req.MinBytes, req.MaxWaitMillis = int32(minBytes), int32(wait.Milliseconds())
			return req
		}
		began := time.Now()
		Ask(reader, version, poll(0, 1, 100*time.Millisecond))
		c.Note("waited: %t", time.Since(began) >= 90*time.Millisecond)

		began = time.Now()
		Ask(reader, version, alsoFetch(poll(0, 1, 100*time.Millisecond), t, 7, 0))
		c.Note("waited beside an unknown partition: %t", time.Since(began) >= 90*time.Millisecond)

		// These would outlast the test's patience if they were not answered early.
		Ask(reader, version, poll(0, 0, time.Hour))
		Ask(reader, version, poll(1, 1, time.Hour))
		batch := sized(c, 100)
		pending := Start(reader, version, poll(0, 2*len(batch), time.Hour))
		produce(c, t, 0, batch)
		produce(c, t, 0, batch)
		pending.Wait()

		Ask(reader, version, poll(1, 2*len(batch), 50*time.Millisecond))
	})
}

func TestFetchSessions(t *testing.T) {
	compareFrom(t, kmsg.Fetch, 7, func(c *Conversation, version int16) {
		t, other := filled(c, "t", 2), filled(c, "other", 1)
		var id, epoch int32
		next := func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
			req.SessionID, req.SessionEpoch = id, epoch
			resp := Ask(c.Conn, version, req)
			if resp.ErrorCode == 0 {
				id, epoch = resp.SessionID, epoch+1
			}
			return resp
		}
		unchanged := func() *kmsg.FetchRequest {
			req := fetchRequest(t, 0, 0)
			req.Topics = nil
			return req
		}
		next(alsoFetch(fetchRequest(t, 0, 9), t, 1, 6))
		next(unchanged())
		next(fetchRequest(t, 1, 9))
		next(unchanged())
		produce(c, t, 0, plainBatch(c, 1))
		next(unchanged())
		next(alsoFetch(fetchRequest(t, 0, 10), other, 0, 9))
		Peek(c.Conn, 2, deleteRecordsRequest(t, 1, 2))
		next(unchanged())

		forget := unchanged()
		forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{0, 7}}}
		produce(c, t, 0, plainBatch(c, 1))
		next(forget)
		next(alsoFetch(alsoFetch(fetchRequest(t, 1, 50), t, 5, 0), missingTopic(c), 0, 0))
		next(unchanged())
		deleteTopic(c, other)
		next(unchanged())

		for _, wrong := range [][2]int32{{id, epoch + 1}, {id, epoch - 1}, {id ^ 0x5555, 1}, {0, 1}} {
			req := unchanged()
			req.SessionID, req.SessionEpoch = wrong[0], wrong[1]
			Ask(c.Conn, version, req)
		}
		// A session that addresses topics by name cannot go on by id, nor the reverse.
		req := unchanged()
		req.SessionID, req.SessionEpoch = id, epoch
		Ask(c.Conn, map[bool]int16{true: 13, false: 12}[version < 13], req)

		replaced := id
		epoch = 0
		next(fetchRequest(t, 0, 11))
		req.SessionID, req.SessionEpoch = replaced, 1
		Ask(c.Conn, version, req)

		closed := id
		epoch = -1
		next(fetchRequest(t, 0, 11))
		id, epoch = closed, 1
		next(unchanged())

		id, epoch = 0, 0
		next(fetchRequest(t, 0, 11))
		next(forget)
		next(unchanged())
		id, epoch = 0, 0
		next(unchanged())
	})
}

// A session serves in turn the partitions that do not all fit in one response.
func TestFetchSessionsAreFair(t *testing.T) {
	compare(t, func(c *Conversation) {
		t := filled(c, "t", 3)
		req := alsoFetch(alsoFetch(fetchRequest(t, 0, 0), t, 1, 0), t, 2, 0)
		req.MaxBytes, req.SessionEpoch = 1, 0
		for range 7 {
			req.SessionID = Ask(c.Conn, 12, req).SessionID
			req.SessionEpoch++
			req.Topics = nil
		}
	})
}

func TestListOffsets(t *testing.T) {
	compareVersions(t, kmsg.ListOffsets, func(c *Conversation, version int16) {
		t, p := createTopic(c, "t", 3), c.Past
		for partition := range int32(2) {
			Peek(c.Conn, 9, produceRequest(t, partition, timed(p+10, p+30, p+20)))
			Peek(c.Conn, 9, produceRequest(t, partition, compressed(c, timed(p+5, p+50, p+50, p+40), kafkawire.LZ4)))
			Peek(c.Conn, 9, produceRequest(t, partition, timed(p+50, -1, p+45)))
		}
		Peek(c.Conn, 2, deleteRecordsRequest(t, 1, 2))
		for _, timestamp := range []int64{-7, -6, -5, -4, -3, -2, -1, 0, p + 10, p + 11, p + 31, p + 50, p + 51} {
			req := listOffsetsRequest(t, 0, timestamp)
			for _, partition := range []int32{1, 2, 3} {
				req.Topics[0].Partitions = append(req.Topics[0].Partitions, listOffsetsRequest(t, partition, timestamp).Topics[0].Partitions...)
			}
			req.IsolationLevel = oneOf[int8](c, 0, 1)
			Ask(c.Conn, version, req)
		}
		Ask(c.Conn, version, listOffsetsRequest(missingTopic(c), 0, -1))
		for _, epoch := range []int32{-2, 0, 1} {
			req := listOffsetsRequest(t, 0, -1)
			req.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
			Ask(c.Conn, version, req)
		}
		req := listOffsetsRequest(t, 0, -1)
		req.Topics = append(req.Topics, listOffsetsRequest(t, 0, -2).Topics[0], listOffsetsRequest(t, 1, -2).Topics[0])
		Ask(c.Conn, version, req)

		stamped := createTopic(c, "stamped", 1, "message.timestamp.type=LogAppendTime")
		Peek(c.Conn, 9, produceRequest(stamped, 0, timed(p, p+1)))
		untimed := createTopic(c, "untimed", 1)
		Peek(c.Conn, 9, produceRequest(untimed, 0, timed(-1, -1)))
		for _, timestamp := range []int64{-3, 0, p + 1} {
			Ask(c.Conn, version, listOffsetsRequest(stamped, 0, timestamp))
			Ask(c.Conn, version, listOffsetsRequest(untimed, 0, timestamp))
		}
	})
}

func TestOffsetForLeaderEpoch(t *testing.T) {
	compareVersions(t, kmsg.OffsetForLeaderEpoch, func(c *Conversation, version int16) {
		t := createTopic(c, "t", 2)
		produce(c, t, 0, plainBatch(c, 4))
		for partition := range int32(3) {
			for _, current := range []int32{-2, -1, 0, 1} {
				for _, epoch := range []int32{-1, 0, 1} {
					Ask(c.Conn, version, epochRequest(t, partition, current, epoch))
				}
			}
		}
		Ask(c.Conn, version, epochRequest(missingTopic(c), 0, -1, 0))
	})
}

func TestDeleteRecords(t *testing.T) {
	compareVersions(t, kmsg.DeleteRecords, func(c *Conversation, version int16) {
		t := filled(c, "t", 1)
		for _, offset := range []int64{0, 4, 2, 10, -2, 9, -1} {
			Ask(c.Conn, version, deleteRecordsRequest(t, 0, offset))
			Ask(c.Conn, 7, listOffsetsRequest(t, 0, -2))
			Ask(c.Conn, 7, listOffsetsRequest(t, 0, 0))
			fetch(c, t, 0, 4)
		}
		produce(c, t, 0, plainBatch(c, 2))
		Ask(c.Conn, version, deleteRecordsRequest(t, 0, -1))
		Ask(c.Conn, version, deleteRecordsRequest(t, 1, 0))
		Ask(c.Conn, version, deleteRecordsRequest(missingTopic(c), 0, 0))
		for name, policy := range []string{"compact", "compact,delete", ""} {
			t := createTopic(c, string(rune('a'+name)), 1, "cleanup.policy="+policy)
			produce(c, t, 0, plainBatch(c, 2))
			Ask(c.Conn, version, deleteRecordsRequest(t, 0, 1))
		}
	})
}
