package main

import (
	"crypto/tls"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

// pair is Sluice and its peer, running side by side. Only one has work at a time.
type pair struct {
	ours, peer *node
	// sink is nil unless limits are measured.
	sink *node
	// serverTLS is what the servers have, if anything.
	serverTLS *tls.Config
}

func (r *run) startPlain() (*pair, error) {
	return r.startPair(harness.Options{}, kafkaOptions(), nil)
}

func (r *run) startPair(ours harness.Options, kafka oracle.Options, serverTLS *tls.Config) (_ *pair, err error) {
	p := &pair{serverTLS: serverTLS}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if p.ours, err = r.launchSluice(sluice, ours); err != nil {
		return nil, err
	}
	if r.otherBinary != "" {
		ours.Binary = r.otherBinary
		p.peer, err = r.launchSluice(otherSluice, ours)
	} else {
		p.peer, err = r.launchKafka(kafka)
	}
	if err == nil && r.limits {
		p.sink, err = r.launchSink(serverTLS)
	}
	return p, err
}

func (p *pair) nodes() []*node {
	if p.sink == nil {
		return []*node{p.ours, p.peer}
	}
	return []*node{p.ours, p.peer, p.sink}
}

func (p *pair) close() {
	for _, n := range p.nodes() {
		if n != nil {
			n.close()
		}
	}
}

// firstWithSink is withSink for a pair's first workload.
func (p *pair) firstWithSink() []server {
	servers := p.withSink()
	if p.peer.name == defaultKafka {
		servers[1].warmUp = firstJVMWarmUp
	}
	return servers
}

func (p *pair) both() []server { return []server{p.ours.server, p.peer.server} }

// withSink is for the workloads whose requests the sink answers.
func (p *pair) withSink() (servers []server) {
	for _, n := range p.nodes() {
		servers = append(servers, n.server)
	}
	return servers
}

// synced returns the peer with topics that it syncs before it acknowledges.
func (p *pair) synced() server {
	s := p.peer.server
	if s.name == defaultKafka {
		s.name, s.configs = syncedKafka, map[string]*string{"flush.messages": new("1")}
	}
	return s
}
