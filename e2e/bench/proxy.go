package main

import (
	"context"
	"errors"
	"net"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
	"github.com/sluice/sluice/kafkawire"
)

// withGateway runs Sluice in front of Kafka. Topics are made through it as they would be there.
func (r *run) withGateway(name string, kafka server, use func(server) error) error {
	return r.withSluice(harness.Options{Args: []string{"--upstream", kafka.addr}}, func(_ *harness.Server, s server) error {
		s.name, s.replicas = name, kafka.replicas
		return use(s)
	})
}

// relays moves bulk to and from one broker through Sluice, and through HAProxy.
func (r *run) relays(p *pair) error {
	kafka := p.peer.server
	through := func(relay server) error {
		return r.withTopic(kafka, bulkPartitions, func(t *topic) error {
			t.addr = relay.addr
			defer func() { t.addr = kafka.addr }()
			_, err := r.transfer(relay, "write", func() (int64, error) { return writeBulk(t, 1, kafkawire.Uncompressed, r.gibibytes(bulkGiB)) })
			if err == nil {
				_, err = r.transfer(relay, "read", func() (int64, error) { return t.read(false) })
			}
			return err
		})
	}
	if err := r.warmMemory(bulkGiB); err != nil {
		return err
	}
	return r.withGateway("proxy", kafka, func(gateway server) error {
		return r.withHAProxy(kafka.addr, func(haproxy server) error { return r.alternate(on(through, gateway, haproxy)) })
	})
}

// withHAProxy hands HAProxy a socket that is already listening. It has the kernel move the bytes.
func (r *run) withHAProxy(target string, use func(server) error) error {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer l.Close()
	cmd, err := harness.HAProxy(r.dir, l, " option splice-request\n option splice-response\n server kafka "+target)
	if err != nil {
		return err
	}
	err = errors.Join(use(server{name: "haproxy", addr: l.Addr().String(), pid: cmd.Process.Pid, warmUp: sluiceWarmUp}), cmd.Process.Kill())
	_ = cmd.Wait() // It was killed.
	return err
}

// beforeCluster has franz-go use three brokers, directly and through a gateway, with three replicas and acks=all.
func (r *run) beforeCluster(*pair) error {
	opts := kafkaOptions()
	opts.Brokers = 3
	cluster, err := oracle.Launch(r.ctx, opts)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := r.warmMemory(2); err != nil {
		return err
	}
	// The bare reader that checks a topic knows only one address, so it reads through the gateway.
	direct := server{name: "direct", addr: cluster.Brokers[0].Addr, pid: cluster.Brokers[0].PID(), replicas: 3, warmUp: firstJVMWarmUp}
	return r.withGateway("gateway", direct, func(gateway server) error {
		gateway.keepsDeleted = true
		err := r.withTopic(gateway, 3, func(t *topic) error {
			return r.alternate(on(func(s server) error { return r.oneAtATime(s, t) }, direct, gateway))
		})
		if err != nil {
			return err
		}
		for i, through := range r.samples["gateway write p50 ms"] {
			r.record(gateway.name, "added ms", through-r.samples["direct write p50 ms"][i])
		}
		direct.warmUp = jvmWarmUp
		franzGo := library{write: kgoWrite, consume: kgoConsume}
		return r.alternate(on(func(s server) error { return r.writeAndRead(s, franzGo, r.gibibytes(0.5)) }, direct, gateway))
	})
}

// oneAtATime times single records, to each partition in turn.
func (r *run) oneAtATime(s server, t *topic) error {
	client, err := s.client(kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.ctx, longestWorkload)
	defer cancel()
	value, sent := shape{batchBytes: valueBytes}.values()[0], 0
	times, err := timeEach(r.duration, 0, func() error {
		sent++
		partition := sent % len(t.acked)
		t.acked[partition].Add(1)
		return client.ProduceSync(ctx, &kgo.Record{Partition: int32(partition), Value: value}).FirstErr()
	})
	r.record(s.name, "write p50 ms", milliseconds(percentile(times, 50)))
	return err
}
