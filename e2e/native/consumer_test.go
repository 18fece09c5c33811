package native

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

var (
	onlyT = []string{"t"}
	t0    = client.TopicPartition{Topic: "t"}
)

// nextToRead returns what the server has stored for partition 0 of "t", or -1.
func nextToRead(t *testing.T, c *client.Client, group string) int {
	t.Helper()
	next, ok, err := c.GroupOffset(harness.Context(t), group, t0)
	check(t, err)
	if !ok {
		return -1
	}
	return int(next)
}

func TestStartingPoints(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	p, base := newProducer(t, c, client.ProducerConfig{TransactionalID: "x"}), time.Now().Add(-time.Hour)
	sendAll := func(values []string, outcome error) func() error {
		return func() error {
			for i, v := range values {
				check(t, p.SendAsync(ctx, client.Message{Topic: "t", Value: []byte(v), Timestamp: base.Add(time.Duration(i) * time.Second)}, nil))
			}
			return errors.Join(p.Flush(ctx), outcome)
		}
	}
	check(t, p.Transact(ctx, sendAll(numbers(0, 10), nil)))
	failsWith(t, p.Transact(ctx, sendAll(numbers(100, 140), os.ErrClosed)), os.ErrClosed)
	check(t, c.SetGroupOffset(ctx, "n", t0, 4))

	consumers := map[string]*client.Consumer{}
	for want, start := range map[string]client.Start{
		"4": client.StartNext(), "0": client.StartFirst(), "9": client.StartLast(), "new": client.StartEnd(),
		"7": client.StartOffset(7), "6": client.StartTime(base.Add(5500 * time.Millisecond)),
	} {
		consumers[want] = newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Name: "n", Start: start, Commit: client.CommitDisabled()})
	}
	consumers["100"] = newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Start: client.StartOffset(10), ReadUncommitted: true})
	fill(t, c, "t", 0, "new")
	for want, consumer := range consumers {
		equal(t, valuesOf(take(t, consumer, 1)), []string{want})
	}

	for _, row := range []struct {
		config client.ConsumerConfig
		want   error
	}{
		{client.ConsumerConfig{}, client.ErrInvalid},
		{client.ConsumerConfig{Topics: []string{"missing"}}, client.ErrNotFound},
		{client.ConsumerConfig{Topics: onlyT, Partitions: []uint32{1}}, client.ErrNotFound},
		{client.ConsumerConfig{Topics: onlyT, Start: client.StartOffset(999)}, client.ErrOffsetOutOfRange},
		{client.ConsumerConfig{Topics: onlyT, Group: "g", Name: "n"}, client.ErrInvalid},
		{client.ConsumerConfig{Topics: onlyT, Commit: client.CommitEachRecord()}, client.ErrInvalid},
		{client.ConsumerConfig{Topics: onlyT, Name: "n", Commit: client.CommitEvery(0)}, client.ErrInvalid},
	} {
		_, err := c.NewConsumer(ctx, row.config)
		failsWith(t, err, row.want)
	}
}

func TestCommitPolicies(t *testing.T) {
	s := start(t)
	c := dial(t, s.Addr)
	// One stored batch, so that the byte limit alone decides where a read ends.
	records := slices.Repeat([]wire.NewRecord{{Value: make([]byte, 10)}}, 20)
	harness.Native[*wire.BatchPublished](harness.Dial(t, s.Addr), &wire.PublishBatch{Topic: "t", Durability: wire.Sync, Records: records})
	// Seven records are taken, from reads of five. The columns are what is stored
	// then, after Close, and after Shutdown.
	for name, row := range map[string]struct {
		policy                   client.CommitPolicy
		running, closed, stopped int
	}{
		"disabled":    {client.CommitDisabled(), -1, -1, -1},
		"each record": {client.CommitEachRecord(), 6, 6, 7},
		"every four":  {client.CommitEvery(4), 4, 6, 7},
		"each batch":  {client.CommitEachBatch(), 5, 6, 7},
		"on poll":     {client.CommitOnPoll(), 10, 7, 7},
		"hourly":      {client.CommitInterval(time.Hour), -1, 6, 7},
		"often":       {client.CommitInterval(time.Millisecond), 6, 6, 7},
		"combined":    {client.CommitEvery(4).WithInterval(time.Millisecond), 6, 6, 7},
		"default":     {client.CommitPolicy{}, 6, 6, 7},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := harness.Context(t)
			member := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Group: name, Commit: row.policy, MaxBytes: 50})
			alone := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Name: name + " alone", Commit: row.policy, MaxBytes: 50})
			take(t, member, 7)
			take(t, alone, 7)
			harness.Eventually(t, "the commits", func() bool {
				return nextToRead(t, c, name) == row.running && nextToRead(t, c, name+" alone") == row.running
			})
			check(t, errors.Join(alone.Close(), alone.Shutdown(ctx), member.Shutdown(ctx), member.Shutdown(ctx), member.Close()))
			equal(t, []int{nextToRead(t, c, name+" alone"), nextToRead(t, c, name)}, []int{row.closed, row.stopped})
			check(t, c.SetGroupOffset(ctx, name, t0, 0)) // Only a group with no members allows this.
		})
	}
}

func TestWaitingAndEnding(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, "a", "b")
	consumer := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Name: "n"})
	take(t, consumer, 2)
	_, err := consumer.NextWithin(ctx, 20*time.Millisecond)
	failsWith(t, err, client.ErrTimeout)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err = consumer.Next(ended)
	failsWith(t, err, context.Canceled)

	fill(t, c, "t", 0, "c")
	var seen []client.Record
	for r, err := range consumer.Records(ctx) {
		check(t, err)
		seen = append(seen, r)
		go consumer.Close()
	}
	equal(t, valuesOf(seen), []string{"c"})
	_, err = consumer.NextWithin(ctx, time.Hour)
	failsWith(t, err, client.ErrInvalid)
	failsWith(t, consumer.Commit(ctx, seen...), client.ErrClosed)
}

func TestAShutdownThatWasCutShortCanBeFinished(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, "a", "b", "c")
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for group, finish := range map[string]func(*client.Consumer) error{
		"close":    (*client.Consumer).Close,
		"shutdown": func(consumer *client.Consumer) error { return consumer.Shutdown(ctx) },
	} {
		consumer := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Group: group, Commit: client.CommitInterval(time.Hour)})
		take(t, consumer, 2)
		failsWith(t, consumer.Shutdown(ended), context.Canceled)
		check(t, finish(consumer))
		equal(t, nextToRead(t, c, group), 2)
		check(t, c.DeleteGroup(ctx, group)) // Only a group with no members allows this.
	}
}

// A crash on the first record must bring the next consumer back to that record.
func TestAStartThatCannotBeFoundAgainIsStoredBeforeTheFirstDelivery(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, "a", "b", "c")
	check(t, c.SetGroupOffset(ctx, "past the end", t0, 9))
	for group, want := range map[string]int{"new": 2, "past the end": 0} {
		consumer := newConsumer(t, c, client.ConsumerConfig{
			Topics: onlyT, Group: group, Start: client.StartLast(), Commit: client.CommitEachRecord(), OnReset: func(*client.ResetError) {},
		})
		equal(t, take(t, consumer, 1)[0].Offset, uint64(want))
		equal(t, nextToRead(t, c, group), want)
	}
}

func TestStoppingAtTheEnd(t *testing.T) {
	s := start(t)
	c, ctx := dial(t, s.Addr), harness.Context(t)
	fill(t, c, "t", 0, numbers(0, 5)...)
	config := client.ConsumerConfig{Topics: onlyT, StopAtEnd: true, MaxBytes: 1}

	// The log grows before every read, and the first answer does not know its end.
	var reads atomic.Int32
	writer := newProducer(t, c, client.ProducerConfig{})
	growing := dial(t, relay(t, s.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			if _, ok := req.(*wire.Read); !ok {
				return forward()
			}
			if _, err := writer.Send(ctx, message("more")); err != nil {
				return nil
			}
			resp := forward()
			if read, ok := resp.(*wire.RecordsRead); ok && reads.Add(1) == 1 {
				read.Partitions[0].Latest = wire.UnknownOffset
			}
			return resp
		}
	}))
	consumer := newConsumer(t, growing, config)
	equal(t, valuesOf(take(t, consumer, 7)), append(numbers(0, 5), "more", "more"))
	_, err := consumer.Next(ctx)
	failsWith(t, err, client.ErrEnd)

	consumer = newConsumer(t, c, config)
	check(t, c.DeleteTopic(ctx, "t"))
	for err = nil; err == nil; {
		_, err = consumer.Next(ctx)
	}
	failsWith(t, err, client.ErrNotFound)
}

func TestStandaloneOffsets(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, numbers(0, 5)...)
	config := client.ConsumerConfig{Topics: onlyT, Name: "n", Commit: client.CommitInterval(time.Hour)}
	consumer, here := newConsumer(t, c, config), client.CurrentPartition
	// state lists the last consumed, last stored and server's offsets, with -1 for none.
	state := func() (all []int) {
		add := func(offset uint64, ok bool) {
			all = append(all, -1)
			if ok {
				all[len(all)-1] = int(offset)
			}
		}
		add(consumer.LastConsumedOffset(here))
		add(consumer.LastStoredOffset(t0))
		stored, ok, err := consumer.StoredOffset(ctx, here)
		check(t, err)
		equal(t, stored.Head, 5)
		add(stored.Offset, ok)
		return all
	}
	equal(t, state(), []int{-1, -1, -1})
	first := take(t, consumer, 1)
	check(t, consumer.Commit(ctx, first...))
	equal(t, state(), []int{0, 0, 0})
	equal(t, nextToRead(t, c, "n"), 1)

	take(t, consumer, 3)
	check(t, consumer.StoreOffset(ctx, here, 1))
	equal(t, state(), []int{3, 1, 1})
	failsWith(t, consumer.StoreOffset(ctx, client.TopicPartition{Topic: "t", Partition: 1}, 1), client.ErrInvalid)
	failsWith(t, consumer.Commit(ctx, client.Record{TopicPartition: t0}), client.ErrInvalid)
	check(t, consumer.Shutdown(ctx))

	consumer = newConsumer(t, c, config)
	equal(t, state(), []int{-1, 1, 1})
	equal(t, valuesOf(take(t, consumer, 2)), []string{"2", "3"})
	check(t, consumer.DeleteOffset(ctx, t0))
	equal(t, state(), []int{3, -1, -1})
	check(t, consumer.Shutdown(ctx))
	equal(t, nextToRead(t, c, "n"), -1)
}

func TestAGroupStoresOnlyTheHandledPrefix(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	p := newProducer(t, c, client.ProducerConfig{TransactionalID: "x"})
	for _, v := range numbers(0, 6) { // The markers leave records at the even offsets only.
		check(t, p.Transact(ctx, func() error { return p.SendAsync(ctx, message(v), nil) }))
	}
	consumer := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Group: "g", Commit: client.CommitDisabled()})
	r := take(t, consumer, 6)
	check(t, consumer.Commit(ctx, r[1], r[2], r[5]))
	equal(t, nextToRead(t, c, "g"), -1)
	check(t, consumer.Commit(ctx, r[0]))
	equal(t, nextToRead(t, c, "g"), 5)
	check(t, consumer.Commit(ctx, r[1]))
	equal(t, nextToRead(t, c, "g"), 5)
	check(t, consumer.CommitThrough(ctx, r[4]))
	equal(t, nextToRead(t, c, "g"), 11)
	failsWith(t, consumer.StoreOffset(ctx, t0, 0), client.ErrInvalid)
	failsWith(t, consumer.DeleteOffset(ctx, t0), client.ErrInvalid)
}

func TestAReplacedTopicIsReadFromItsStart(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, "old")
	consumers := []*client.Consumer{
		newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Name: "n", Start: client.StartLast()}),
		newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Group: "g", Start: client.StartLast()}),
	}
	for _, consumer := range consumers {
		take(t, consumer, 1)
	}
	check(t, c.DeleteTopic(ctx, "t"))
	fill(t, c, "t", 0, numbers(0, 5)...)
	for _, consumer := range consumers {
		_, err := consumer.Next(ctx)
		reset, _ := errors.AsType[*client.ResetError](err)
		equal(t, reset, &client.ResetError{Topic: "t", Replaced: true})
		equal(t, valuesOf(take(t, consumer, 5)), numbers(0, 5))
		check(t, consumer.Shutdown(ctx))
	}
	equal(t, []int{nextToRead(t, c, "n"), nextToRead(t, c, "g")}, []int{5, 5})
}

func TestAPositionThatIsGoneIsReported(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, numbers(0, 50)...)
	var resets []client.ResetError
	config := client.ConsumerConfig{Topics: onlyT, Group: "g", MaxBytes: 1, OnReset: func(r *client.ResetError) { resets = append(resets, *r) }}
	consumer := newConsumer(t, c, config)
	take(t, consumer, 1)
	_, err := c.DeleteRecords(ctx, "t", map[uint32]uint64{0: 40})
	check(t, err)
	offset := uint64(1)
	for ; ; offset++ {
		if got := take(t, consumer, 1)[0].Offset; got != offset {
			equal(t, got, 40)
			break
		}
	}
	check(t, consumer.Shutdown(ctx))
	equal(t, nextToRead(t, c, "g"), 41)

	check(t, c.SetGroupOffset(ctx, "g", t0, 999))
	equal(t, take(t, newConsumer(t, c, config), 1)[0].Offset, 40)
	equal(t, resets, []client.ResetError{{Topic: "t", From: offset, To: 40}, {Topic: "t", From: 999, To: 40}})
}

func TestNewPartitionsAreReadFromTheirStart(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, "old")
	alone := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Start: client.StartEnd()})
	member := newConsumer(t, c, client.ConsumerConfig{Topics: []string{"t", "later"}, Group: "g", Start: client.StartEnd()})
	check(t, c.CreatePartitions(ctx, "t", 2))
	fill(t, c, "t", 1, "new")
	equal(t, valuesOf(take(t, alone, 1)), []string{"new"})
	equal(t, valuesOf(take(t, member, 1)), []string{"new"})
	fill(t, c, "later", 0, "newer")
	equal(t, valuesOf(take(t, member, 1)), []string{"newer"})
}
