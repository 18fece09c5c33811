package main

import (
	"net"
	"os"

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
			_, err := r.transfer(relay, "relayed-write", func() (int64, error) { return writeBulk(t, 1, kafkawire.Uncompressed, r.gibibytes(bulkGiB)) })
			if err == nil {
				_, err = r.transfer(relay, "relayed-read", func() (int64, error) { return t.read(false) })
			}
			return err
		})
	}
	if err := r.warmMemory(bulkGiB); err != nil {
		return err
	}
	haproxy, err := r.launchHAProxy(kafka.addr)
	if err != nil {
		return err
	}
	defer haproxy.close()
	alone := kafka
	alone.name = brokerLimit
	return r.withGateway("proxy", kafka, func(gateway server) error {
		return r.alternate(r.withLimits(on(through, gateway, haproxy.server), func() error { return through(alone) }))
	})
}

// launchHAProxy hands HAProxy a socket that is already listening. It has the kernel move the bytes.
func (r *run) launchHAProxy(target string) (*node, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return nil, err
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer l.Close()
	cmd, err := harness.HAProxy(dir, l, " option splice-request\n option splice-response\n server kafka "+target)
	if err != nil {
		return nil, err
	}
	n := &node{server: server{name: relayLimit, addr: l.Addr().String(), pid: cmd.Process.Pid, warmUp: sluiceWarmUp}}
	n.close = func() {
		_ = cmd.Process.Kill() // It may have ended by itself.
		_ = cmd.Wait()
	}
	return n, nil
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
	direct := server{name: "direct", addr: cluster.Brokers[0].Addr, pid: cluster.Brokers[0].PID(), replicas: 3, warmUp: jvmWarmUp}
	return r.withGateway("gateway", direct, func(gateway server) error {
		gateway.keepsDeleted = true
		err := r.withTopic(gateway, opts.Brokers, func(t *topic) error { return r.addedLatency(cluster, direct, gateway, t) })
		if err != nil {
			return err
		}
		franzGo := library{metric: "cluster", write: kgoWrite, consume: kgoConsume}
		return r.alternate(on(func(s server) error { return r.writeAndRead(s, franzGo, r.gibibytes(0.5)) }, direct, gateway))
	})
}
