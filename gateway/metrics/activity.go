package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Activity holds totals since the start, for a reader that works out rates itself.
type Activity struct {
	// Seconds is the time of the reading, from an arbitrary origin.
	Seconds float64 `json:"seconds"`
	// Received and Sent are bytes, by protocol.
	Received map[string]float64 `json:"received"`
	Sent     map[string]float64 `json:"sent"`
	// Produce and Sync count the durations up to each of Bounds, in seconds.
	Bounds  []float64 `json:"bounds"`
	Produce []uint64  `json:"produce"`
	Sync    []uint64  `json:"sync"`
	// Bucket is nil without one.
	Bucket *Bucket `json:"bucket,omitempty"`
}

var origin = time.Now()

// writes names the requests of both protocols that append records.
var writes = []string{"Produce", "Publish", "IdempotentPublish", "TransactionalPublish", "PublishBatch", "PublishCompressed"}

// Activity takes a reading. Unlike a scrape, it asks nothing of the engine.
func (m *Metrics) Activity() Activity {
	a := Activity{
		Seconds: time.Since(origin).Seconds(), Received: map[string]float64{}, Sent: map[string]float64{},
		Bounds: latencyBuckets, Produce: make([]uint64, len(latencyBuckets)), Sync: make([]uint64, len(latencyBuckets)),
	}
	addTo := func(counts []uint64, series *dto.Metric) {
		for i, bucket := range series.GetHistogram().GetBucket() {
			counts[i] += bucket.GetCumulativeCount()
		}
	}
	for name, p := range map[string]*Protocol{"kafka": m.Kafka, "native": m.Native} {
		a.Received[name], a.Sent[name] = read(p.received).GetCounter().GetValue(), read(p.sent).GetCounter().GetValue()
	}
	addTo(a.Sync, read(m.syncs))
	a.Bucket = m.ReadBucket()

	// A curried vector still collects the series of every protocol.
	all := make(chan prometheus.Metric)
	go func() {
		m.Kafka.durations.Collect(all)
		close(all)
	}()
	for metric := range all {
		series := read(metric)
		if slices.ContainsFunc(series.GetLabel(), func(l *dto.LabelPair) bool { return slices.Contains(writes, l.GetValue()) }) {
			addTo(a.Produce, series)
		}
	}
	return a
}

func read(metric prometheus.Metric) *dto.Metric {
	series := new(dto.Metric)
	_ = metric.Write(series) // Counters and histograms always can.
	return series
}
