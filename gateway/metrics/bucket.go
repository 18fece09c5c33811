package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Bucket is how a server stands with its bucket.
type Bucket struct {
	URL string `json:"url"`
	// Leader is empty until a server is known to lead. Leading says that it is this one.
	Leader  string `json:"leader"`
	Leading bool   `json:"leading"`
	// Problem is the latest failure, until the bucket works again.
	Problem string `json:"problem"`

	// These are zero unless Leading. Complete says that the first upload is done.
	Term             int64   `json:"term"`
	Complete         bool    `json:"complete"`
	UnshippedSeconds float64 `json:"unshippedSeconds"`
	LocalBytes       int64   `json:"localBytes"`
	EvictedBytes     int64   `json:"evictedBytes"`

	// These are totals since the process started, the first two by the kind of request.
	Requests      map[string]int64 `json:"requests"`
	Failures      map[string]int64 `json:"failures"`
	SentBytes     int64            `json:"sentBytes"`
	ReceivedBytes int64            `json:"receivedBytes"`
}

func bucketDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_bucket_"+name, help, labels, nil)
}

var (
	leadingDesc   = bucketDesc("leading", "1 while this server leads on the prefix, and 0 while it waits to.", "bucket")
	leaderDesc    = bucketDesc("leader_info", "Always 1. Its label names the server that was last seen to lead.", "leader")
	healthyDesc   = bucketDesc("healthy", "0 while the bucket fails, or is known to be damaged.")
	termDesc      = bucketDesc("term", "Grows each time that a server takes the lead.")
	completeDesc  = bucketDesc("complete", "1 once the first upload is done, so that the bucket can be restored.")
	unshippedDesc = bucketDesc("unshipped_age_seconds", "Age of the oldest commit that the bucket lacks, or 0.")
	localDesc     = bucketDesc("local_bytes", "Bytes of segments on the disk.")
	evictedDesc   = bucketDesc("evicted_bytes", "Bytes of segments that only the bucket has.")
	requestsDesc  = bucketDesc("requests_total", "Requests to the bucket.", "request")
	failuresDesc  = bucketDesc("failures_total", "Requests that the bucket failed, refused or left unanswered.", "request")
	sentDesc      = bucketDesc("sent_bytes_total", "Bytes of objects uploaded.")
	receivedDesc  = bucketDesc("received_bytes_total", "Bytes of objects downloaded.")
)

// Bucket exports what read returns, and adds it to Activity. It is called before either is asked for.
func (m *Metrics) Bucket(read func() Bucket) {
	m.bucket = read
	m.registry.MustRegister(m.bucket)
}

// ReadBucket returns nil without a bucket.
func (m *Metrics) ReadBucket() *Bucket {
	if m.bucket == nil {
		return nil
	}
	return new(m.bucket())
}

// BucketHandler serves the bucket's series alone, which tell nothing of any client.
func (m *Metrics) BucketHandler() http.Handler {
	registry := prometheus.NewRegistry()
	if m.bucket != nil {
		registry.MustRegister(m.bucket)
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

type bucketCollector func() Bucket

// Describe promises no series, since a follower has fewer than a leader.
func (bucketCollector) Describe(chan<- *prometheus.Desc) {}

func (read bucketCollector) Collect(ch chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	counter := func(desc *prometheus.Desc, value int64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	b := read()
	gauge(leadingDesc, oneIf(b.Leading), b.URL)
	gauge(healthyDesc, oneIf(b.Problem == ""))
	if b.Leader != "" {
		gauge(leaderDesc, 1, label(b.Leader))
	}
	if b.Leading {
		gauge(termDesc, float64(b.Term))
		gauge(completeDesc, oneIf(b.Complete))
		gauge(unshippedDesc, b.UnshippedSeconds)
		gauge(localDesc, float64(b.LocalBytes))
		gauge(evictedDesc, float64(b.EvictedBytes))
	}
	for request, count := range b.Requests {
		counter(requestsDesc, count, request)
		counter(failuresDesc, b.Failures[request], request)
	}
	counter(sentDesc, b.SentBytes)
	counter(receivedDesc, b.ReceivedBytes)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
