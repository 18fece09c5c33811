package proxy

import (
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// fake is a cluster of three brokers, numbered from 0, that can be unplugged.
type fake struct {
	*kfake.Cluster
	ports []*port
}

func startFake(t *testing.T, opts ...kfake.Opt) *fake {
	f := &fake{}
	listen := func(network, address string) (net.Listener, error) {
		l, err := net.Listen(network, address)
		f.ports = append(f.ports, &port{Listener: l})
		return f.ports[len(f.ports)-1], err
	}
	var err error
	f.Cluster, err = kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(3), kfake.ListenFn(listen), kfake.AllowAutoTopicCreation(),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "100"}),
	}, opts...)...)
	check(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f *fake) gateway(t *testing.T, env ...string) *harness.Server {
	return harness.Start(t, inFrontOf(f.ListenAddrs(), env...))
}

func (f *fake) moveLeaders(t *testing.T, topic string) {
	for p := range int32(len(f.PartitionInfos(topic))) {
		check(t, f.MoveTopicPartition(topic, p, (f.LeaderFor(topic, p)+1)%3))
	}
}

// spreadTopic makes a topic whose partition i is led by broker i.
func (f *fake) spreadTopic(t *testing.T) string {
	topic := unique("topic")
	check(t, f.CreateTopic(topic, 3, nil))
	for p := range int32(3) {
		check(t, f.MoveTopicPartition(topic, p, p))
	}
	return topic
}

// watch shows see each request of a kind that reaches a broker.
func watch[R kmsg.Request](f *fake, key kmsg.Key, see func(R)) {
	f.ControlKey(int16(key), func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		see(req.(R))
		return nil, nil, false
	})
}

// port is a broker's listener. While it is unplugged it hangs up on everyone.
type port struct {
	net.Listener
	mu        sync.Mutex
	conns     []net.Conn
	unplugged bool
}

func (p *port) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err != nil {
			return nil, err
		}
		p.mu.Lock()
		unplugged := p.unplugged
		p.conns = append(p.conns, conn)
		p.mu.Unlock()
		if !unplugged {
			return conn, nil
		}
		conn.Close()
	}
}

func (p *port) setUnplugged(unplugged bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unplugged = unplugged
	if unplugged {
		for _, conn := range p.conns {
			conn.Close()
		}
		p.conns = nil
	}
}
