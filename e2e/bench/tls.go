package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func (r *run) startTLS() (*pair, error) {
	pem, err := harness.SelfSigned()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(r.dir, "key-and-certificate.pem")
	if err := os.WriteFile(path, append(pem.Key, pem.Certificate...), 0o600); err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(pem.Certificate, pem.Key)
	if err != nil {
		return nil, err
	}
	kafka := kafkaOptions()
	kafka.Protocol = "SSL"
	maps.Copy(kafka.Properties, map[string]string{"ssl.keystore.type": "PEM", "ssl.keystore.location": path})
	ours := harness.Options{Env: []string{"SLUICE_TLS_CERT_FILE=" + path, "SLUICE_TLS_KEY_FILE=" + path}}
	p, err := r.startPair(ours, kafka, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	for _, n := range p.nodes() {
		n.tls = &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
	}
	return p, nil
}

// overTLS writes single records and large batches, and reads each back.
func (r *run) overTLS(p *pair) error {
	if err := r.warmMemory(2); err != nil {
		return err
	}
	servers := p.firstWithSink()
	for _, size := range []struct {
		name       string
		writers    int
		batchBytes int
		fetchBytes int32
	}{{"tls-small", writers, valueBytes, 16 << 10}, {"tls-bulk", sweepWriters, 1 << 20, 1 << 20}} {
		writes, reads := shape{size.name + "-writes", size.writers, size.batchBytes}, size.name+"-reads"
		turns := on(func(s server) error {
			return r.writeToNewTopic(s, writes, func(t *topic) error { return r.readOver(s, t, reads, size.fetchBytes) })
		}, servers...)
		servers = p.withSink()
		loopback := func() error { return r.rawLoopback(reads, p.serverTLS, p.ours.tls) }
		if err := r.alternate(r.withLimits(turns, r.diskLimitOf(writes), loopback)); err != nil {
			return err
		}
	}
	return nil
}

// readOver has a client for each partition read it again and again, that many bytes a fetch.
func (r *run) readOver(s server, t *topic, metric string, fetchBytes int32) error {
	if s.storesNothing {
		return nil
	}
	all, err := s.clients(len(t.acked), func(i int) []kgo.Opt {
		from := map[string]map[int32]kgo.Offset{t.name: {int32(i): kgo.NewOffset().At(0)}}
		return []kgo.Opt{kgo.ConsumePartitions(from), kgo.FetchMaxPartitionBytes(fetchBytes)}
	})
	if err != nil {
		return err
	}
	defer all.close()
	records, used, err := r.repeatTimed(s, all, func(ctx context.Context, i int, c *kgo.Client) (int, error) {
		fetches := c.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			if record.Offset+1 == t.acked[i].Load() {
				c.SetOffsets(map[string]map[int32]kgo.EpochOffset{t.name: {int32(i): {Epoch: -1}}})
			}
		}
		return fetches.NumRecords(), fetches.Err()
	})
	r.recordRate(s, metric, "MiB", records*valueBytes/(1<<20), used)
	return err
}
