package main

import (
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// BenchmarkSyncedWriters runs the first workload on Sluice and on a kfake that
// syncs, in turn. It needs nothing but Go.
func BenchmarkSyncedWriters(b *testing.B) {
	ours := harness.Start(b, harness.Options{})
	peer, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(b.TempDir()), kfake.SyncWrites())
	if err != nil {
		b.Fatal(err)
	}
	defer peer.Close()
	r := &run{ctx: b.Context(), dir: b.TempDir(), duration: 3 * time.Second, samples: map[string][]float64{}}
	for range 3 * b.N {
		for _, s := range []server{{name: sluice, addr: ours.Addr, pid: ours.Process().Pid}, {name: "kfake", addr: peer.ListenAddrs()[0], pid: os.Getpid()}} {
			if err := r.small(s, "small", writers, time.Second); err != nil {
				b.Fatal(err)
			}
		}
	}
	rate := func(subject string) float64 { return medianOf(r.samples[subject+" small records/s"]) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate(sluice), "sluice-records/s")
	b.ReportMetric(rate("kfake"), "kfake-records/s")
	b.ReportMetric(rate(sluice)/rate("kfake"), "times-kfake")
}
