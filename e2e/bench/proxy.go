package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/orphan"
	"github.com/sluice/sluice/kafkawire"
)

// proxies moves bulk to and from Kafka through Sluice, and through HAProxy.
func (r *run) proxies(kafka server) error {
	through := func(relay server) error {
		t, err := r.createTopic(kafka, bulkPartitions)
		if err != nil {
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
	socket, err := l.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	path := filepath.Join(r.dir, "haproxy.cfg")
	config := fmt.Sprintf("global\n maxconn 100\nlisten relay\n mode tcp\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n bind fd@3\n server kafka %s\n", target)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return err
	}
	cmd := exec.Command("haproxy", "-db", "-f", path)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	orphan.Prevent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	err = errors.Join(use(server{name: "haproxy", addr: l.Addr().String(), pid: cmd.Process.Pid}), cmd.Process.Kill())
	_ = cmd.Wait() // It was killed.
	return err
}
