package main

import (
	"cmp"
	"errors"
	"net"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

// proxies moves bulk to and from Kafka through Sluice, and through HAProxy.
func (r *run) proxies(kafka server) error {
	through := func(relay server) error {
		t, err := r.createTopic(kafka, bulkPartitions)
		if err := cmp.Or(err, r.warmMemory(1.5)); err != nil {
			return err
		}
		t.addr = relay.addr
		_, err = r.transfer(relay, "write", func() (int64, error) { return writeBulk(t, 1, kafkawire.Uncompressed, r.gibibytes(1.5)) })
		if err == nil {
			_, err = r.transfer(relay, "read", func() (int64, error) { return t.read(false) })
		}
		t.addr = kafka.addr
		return errors.Join(err, r.finish(t))
	}
	err := r.withSluice(harness.Options{Args: []string{"--upstream", kafka.addr}}, func(_ *harness.Server, s server) error {
		s.name = "proxy"
		return through(s)
	})
	if err != nil {
		return err
	}
	return r.withHAProxy(kafka.addr, through)
}

// withHAProxy hands HAProxy a socket that is already listening.
func (r *run) withHAProxy(target string, use func(server) error) error {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer l.Close()
	cmd, err := harness.HAProxy(r.dir, l, " server kafka "+target)
	if err != nil {
		return err
	}
	err = errors.Join(use(server{name: "haproxy", addr: l.Addr().String(), pid: cmd.Process.Pid}), cmd.Process.Kill())
	_ = cmd.Wait() // It was killed.
	return err
}
