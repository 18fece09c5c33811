package native

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func pauseHoldsBackOnlyItsPartition(s scene) {
	s.create(2, 0)
	fill(s.T, s.sdk, s.name, 0, numbers(0, 100)...)
	consumer := s.consumer(client.ConsumerConfig{MaxBytes: 50})
	s.expect(consumer, "0")
	consumer.Pause(client.CurrentPartition)
	fill(s.T, s.sdk, s.name, 1, numbers(500, 600)...)
	s.expect(consumer, numbers(500, 600)...)

	consumer.PauseTopics(s.name)
	topics, partitions := consumer.Paused()
	equal(s.T, fmt.Sprint(topics, partitions), fmt.Sprintf("[%s] [%[1]s/0]", s.name))
	consumer.Resume(s.partition(0))
	s.expectNothing(consumer)
	consumer.ResumeTopics(s.name)
	s.expect(consumer, numbers(1, 100)...)
	s.expectNothing(consumer)

	bounded := s.consumer(client.ConsumerConfig{Partitions: []uint32{0}, StopAtEnd: true})
	s.expect(bounded, "0")
	bounded.PauseTopics(s.name)
	s.expectNothing(bounded)
	bounded.ResumeTopics(s.name)
	s.expect(bounded, numbers(1, 100)...)
	_, err := bounded.Next(harness.Context(s))
	failsWith(s.T, err, client.ErrEnd)
}

func pausedMemberKeepsItsPartitions(s scene) {
	s.create(2, 0)
	fill(s.T, s.sdk, s.name, 0, numbers(0, 5)...)
	config := client.ConsumerConfig{Group: s.name}
	consumer := s.consumer(config)
	s.expect(consumer, "0", "1")
	consumer.PauseTopics(s.name)
	s.expectNothing(consumer)
	harness.Eventually(s, "the deliveries alone to be stored", func() bool { return s.stored()[s.partition(0)] == 2 })

	// The pause outlasts a partition's going and coming back.
	other := s.consumer(config)
	other.PauseTopics(s.name)
	s.awaitAssignment(other, 1)
	check(s.T, other.Close())
	s.awaitAssignment(consumer, 2)
	s.expectNothing(consumer)
	consumer.ResumeTopics(s.name)
	s.expect(consumer, "2", "3", "4")
}

func seekGoesToEachKindOfStart(s scene) {
	s.create(1, 0)
	ctx, p, first := harness.Context(s), s.partition(0), time.Now().Add(-time.Hour)
	producer := newProducer(s.T, s.sdk, client.ProducerConfig{Compression: client.Snappy})
	for i := range 10 {
		check(s.T, producer.SendAsync(ctx, client.Message{Topic: s.name, Key: padded(0), Value: fmt.Append(nil, i), Timestamp: first.Add(time.Duration(i) * time.Minute)}, nil))
	}
	check(s.T, producer.Close())
	consumer := s.consumer(client.ConsumerConfig{})
	for _, step := range []struct {
		to   client.Start
		want string
	}{
		{client.StartOffset(7), "7"}, {client.StartFirst(), "0"}, {client.StartTime(first.Add(150 * time.Second)), "3"}, {client.StartLast(), "9"}, {client.StartOffset(1), "1"},
	} {
		check(s.T, consumer.Seek(ctx, p, step.to))
		s.expect(consumer, step.want)
	}
	failsWith(s.T, consumer.Seek(ctx, p, client.StartOffset(11)), client.ErrOffsetOutOfRange)
	failsWith(s.T, consumer.Seek(ctx, s.partition(1), client.StartFirst()), client.ErrInvalid)
	s.expect(consumer, "2")
	check(s.T, consumer.Seek(ctx, p, client.StartEnd()))
	s.expectNothing(consumer)
	fill(s.T, s.sdk, s.name, 0, "new")
	s.expect(consumer, "new")
	s.expectNothing(consumer)
	check(s.T, consumer.Seek(ctx, p, client.StartOffset(9))) // This cuts a long poll short.
	s.expect(consumer, "9", "new")
	check(s.T, consumer.Close())
	failsWith(s.T, consumer.Seek(ctx, p, client.StartFirst()), client.ErrClosed)
}

func seekIsStored(s scene) {
	s.create(1, 10)
	ctx, p := harness.Context(s), s.partition(0)
	for _, policy := range []client.CommitPolicy{{}, client.CommitEachRecord(), client.CommitEachBatch(), client.CommitOnPoll()} {
		consumer := s.consumer(client.ConsumerConfig{Group: s.name, Commit: policy})
		s.awaitAssignment(consumer, 1)
		check(s.T, consumer.Seek(ctx, p, client.StartOffset(4)))
		s.expect(consumer, "4", "5", "6")
		check(s.T, consumer.Seek(ctx, p, client.StartOffset(2)))
		check(s.T, consumer.Shutdown(ctx))
		equal(s.T, s.stored()[p], 2)
	}

	consumer := s.consumer(client.ConsumerConfig{Group: s.name, Commit: client.CommitDisabled()})
	before := take(s.T, consumer, 2)
	check(s.T, consumer.Seek(ctx, p, client.StartOffset(6)))
	failsWith(s.T, consumer.Commit(ctx, before...), client.ErrRevoked)
	equal(s.T, s.stored()[p], 2)
	check(s.T, consumer.Commit(ctx, take(s.T, consumer, 1)...))
	equal(s.T, s.stored()[p], 7)
	s.expect(consumer, "7", "8")
	check(s.T, consumer.Seek(ctx, p, client.StartNext()))
	s.expect(consumer, "7")

	producer, undo := newProducer(s.T, s.sdk, client.ProducerConfig{TransactionalID: s.name}), errors.New("undo")
	check(s.T, consumer.Seek(ctx, p, client.StartOffset(1)))
	s.expect(consumer, "1", "2")
	failsWith(s.T, producer.Transact(ctx, func() error { return undo }, consumer), undo)
	s.expect(consumer, "1")
	check(s.T, producer.Transact(ctx, func() error { return consumer.Seek(ctx, p, client.StartOffset(9)) }, consumer))
	harness.Eventually(s, "the transaction to store the position", func() bool { return s.stored()[p] == 9 })
}

// A replay that ends where the stored offset is leaves that the same, whether it commits or not.
func abortedReplayIsDeliveredAgain(s scene) {
	s.create(1, 3)
	var refuse, hideCommit atomic.Bool
	c := s.dial(client.Config{Addresses: []string{relay(s.T, s.server.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			end, isEnd := req.(*wire.EndTransaction)
			if !isEnd || !end.Commit || !refuse.Swap(false) {
				return forward()
			}
			if hideCommit.Load() {
				forward()
			}
			return wire.Errorf(wire.CodeInvalidRequest, "not now")
		}
	})}})
	ctx, p := harness.Context(s), s.partition(0)
	consumer := s.consumer(client.ConsumerConfig{Name: s.name, Commit: client.CommitDisabled()})
	producer := newProducer(s.T, c, client.ProducerConfig{TransactionalID: s.name})
	replay := func() error {
		s.expect(consumer, "0", "1", "2")
		return nil
	}
	check(s.T, producer.Transact(ctx, replay, consumer))
	harness.Eventually(s, "the first pass to be stored", func() bool { return s.stored()[p] == 3 })

	check(s.T, consumer.Seek(ctx, p, client.StartFirst()))
	refuse.Store(true)
	failsWith(s.T, producer.Transact(ctx, replay, consumer), client.ErrInvalid)
	refuse.Store(true)
	hideCommit.Store(true)
	check(s.T, producer.Transact(ctx, replay, consumer))
	s.expectNothing(consumer)

	// An abort does not keep a later transaction from storing the position.
	check(s.T, consumer.Seek(ctx, p, client.StartOffset(1)))
	s.expect(consumer, "1")
	check(s.T, errors.Join(producer.Begin(consumer), producer.Abort(ctx)))
	harness.Eventually(s, "the position to be stored", func() bool {
		check(s.T, producer.Transact(ctx, func() error { return nil }, consumer))
		return s.stored()[p] == 1
	})
}

// A server whose bucket is slow answers a read with no records.
func emptyReadAfterASeekIsNotTheEnd(s scene) {
	s.create(1, 3)
	var withhold atomic.Bool
	c := s.dial(client.Config{Addresses: []string{relay(s.T, s.server.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			resp := forward()
			if read, ok := resp.(*wire.RecordsRead); ok && withhold.Swap(false) {
				read.Partitions[0].Records, read.Partitions[0].Next = nil, req.(*wire.Read).Positions[0]
			}
			return resp
		}
	})}})
	consumer := newConsumer(s.T, c, client.ConsumerConfig{Topics: []string{s.name}, StopAtEnd: true})
	s.expect(consumer, "0", "1", "2")
	withhold.Store(true)
	check(s.T, consumer.Seek(harness.Context(s), s.partition(0), client.StartOffset(1)))
	s.expect(consumer, "1", "2")
}

// Reads are so small here that paused partitions often overflow the room for them.
func randomPausesAndSeeks(s scene) {
	const partitions, count = 8, 300
	s.create(partitions, count)
	ctx, random := harness.Context(s), rand.New(rand.NewPCG(1, 2))
	consumer := s.consumer(client.ConsumerConfig{MaxBytes: 200})
	var next [partitions]uint64
	var paused [partitions]bool
	for step, left := 0, partitions*count; left > 0; step++ {
		n, deliverable := random.Uint32N(partitions), false
		for i := range next {
			deliverable = deliverable || !paused[i] && next[i] < count
		}
		switch choice := random.IntN(100); {
		case !deliverable || choice < 4:
			consumer.Resume(s.partition(n))
			paused[n] = false
		case choice < 8:
			consumer.Pause(s.partition(n))
			paused[n] = true
		case choice < 9 && step < 2000:
			to := random.Uint64N(count + 1)
			check(s.T, consumer.Seek(ctx, s.partition(n), client.StartOffset(to)))
			left, next[n] = left+int(next[n])-int(to), to
		default:
			r := take(s.T, consumer, 1)[0]
			if paused[r.Partition] || r.Offset != next[r.Partition] {
				s.Fatalf("step %d gave offset %d of %v, with %v next and %v paused", step, r.Offset, r.TopicPartition, next, paused)
			}
			next[r.Partition]++
			left--
		}
	}
}
