package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/oracle"
)

// addedLatency times single records that go to a cluster directly, through a gateway, and
// through an HAProxy before each broker, which shows what any relay costs.
func (r *run) addedLatency(cluster *oracle.Cluster, direct, gateway server, t *topic) error {
	relays := map[string]string{}
	for _, broker := range cluster.Brokers {
		haproxy, err := r.launchHAProxy(broker.Addr)
		if err != nil {
			return err
		}
		defer haproxy.close()
		relays[broker.Addr] = haproxy.addr
	}
	dialRelay := func(ctx context.Context, network, broker string) (net.Conn, error) {
		if relays[broker] == "" {
			return nil, fmt.Errorf("no relay leads to %s", broker)
		}
		return new(net.Dialer).DialContext(ctx, network, relays[broker])
	}
	ways := []struct {
		name string
		opts []kgo.Opt
	}{
		{direct.name, nil},
		{gateway.name, []kgo.Opt{kgo.SeedBrokers(gateway.addr)}},
		{relayLimit, []kgo.Opt{kgo.Dialer(dialRelay)}},
	}
	all, err := direct.clients(len(ways), func(i int) []kgo.Opt {
		return append(ways[i].opts, kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	})
	if err != nil {
		return err
	}
	defer all.close()
	return r.alternate([]turn{{func() error {
		medians, err := r.oneAtATime(all, t)
		for i, median := range medians {
			r.record(ways[i].name, "write p50 ms", milliseconds(median))
			if i > 0 {
				r.record(ways[i].name, "added ms", milliseconds(median-medians[0]))
			}
		}
		return err
	}, firstJVMWarmUp}})
}

// oneAtATime returns each client's median time for a record. The clients take turns at every record,
// because from one second to the next the brokers' own time varies by more than a relay adds.
func (r *run) oneAtATime(all clients, t *topic) (medians []time.Duration, err error) {
	ctx, cancel := context.WithTimeout(r.ctx, longestWorkload)
	defer cancel()
	value := shape{batchBytes: valueBytes}.values()[0]
	times := make([][]time.Duration, len(all))
	deadline := time.Now().Add(time.Duration(len(all)) * r.duration)
	for lap := 0; time.Now().Before(deadline); lap++ {
		partition := lap % len(t.acked)
		first := lap / len(t.acked) // Each client is as often the first at each partition.
		for n := range all {
			i, began := (first+n)%len(all), time.Now()
			if err := all[i].ProduceSync(ctx, &kgo.Record{Partition: int32(partition), Value: value}).FirstErr(); err != nil {
				return nil, err
			}
			times[i] = append(times[i], time.Since(began))
			t.acked[partition].Add(1)
		}
	}
	for _, own := range times {
		slices.Sort(own)
		medians = append(medians, percentile(own, 50))
	}
	return medians, nil
}
