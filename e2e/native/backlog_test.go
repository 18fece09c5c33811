package native

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func TestABacklogIsSharedWithASecondConnection(t *testing.T) {
	const partitions, each = 5, 600
	for _, secondFails := range []bool{false, true} {
		t.Run(fmt.Sprint("secondFails=", secondFails), func(t *testing.T) {
			s := start(t, fmt.Sprint("SLUICE_TOPICS_PARTITIONS=", partitions))
			direct, ctx := dial(t, s.Addr), harness.Context(t)
			for p := range uint32(partitions) {
				fill(t, direct, "t", p, numbers(0, each)...)
			}
			// Partition 0 goes on looking as if it had more to read.
			open := newProducer(t, direct, client.ProducerConfig{TransactionalID: "x"})
			check(t, open.Begin())
			check(t, open.SendAsync(ctx, client.Message{Topic: "t", Partition: new(uint32(0)), Value: []byte("open")}, nil))
			check(t, open.Flush(ctx))

			var shared atomic.Bool
			polled := make(chan int, 1000)
			c := dial(t, relay(t, s.Addr, func() fault {
				var waits bool // Only the first reader ever does.
				return func(req wire.Request, forward func() wire.Response) wire.Response {
					if read, ok := req.(*wire.Read); ok {
						waits = waits || read.MaxWaitMs > 0
						if !waits {
							shared.Store(true)
							if secondFails {
								return nil
							}
						}
						if read.MaxWaitMs > 0 && read.Positions[0].Offset >= each {
							polled <- len(read.Positions)
						}
						time.Sleep(2 * time.Millisecond) // The second reader gets its turn.
					}
					return forward()
				}
			}))
			consumer := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, MaxBytes: 200})
			got := map[uint32][]string{}
			for _, r := range take(t, consumer, partitions*each) {
				got[r.Partition] = append(got[r.Partition], string(r.Value))
			}
			for p := range uint32(partitions) {
				equal(t, got[p], numbers(0, each))
			}
			if !shared.Load() {
				t.Fatal("one connection did all the reading")
			}

			// Once it has caught up, one long poll covers everything.
			select {
			case n := <-polled:
				equal(t, n, partitions)
			case <-ctx.Done():
				t.Fatal("the consumer never waits")
			}
			fill(t, direct, "t", partitions-1, "new")
			equal(t, valuesOf(take(t, consumer, 1)), []string{"new"})
		})
	}
}
