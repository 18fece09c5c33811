// Package metrics defines what a server exports to Prometheus. Every label has a
// bounded set of values, so no client can make the series grow.
package metrics

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// latencyBuckets run from 50 µs to 26 s.
var latencyBuckets = prometheus.ExponentialBuckets(50e-6, 2, 20)

// Metrics is one server's registry.
type Metrics struct {
	policy
	registry      *prometheus.Registry
	Kafka, Native *Protocol
	// Topics and Users count record batches, in both protocols.
	Topics, Users *TrafficTable
	closes        *prometheus.CounterVec
	syncs         prometheus.Histogram
	bucket        bucketCollector // nil without one.
	lag           atomic.Pointer[lagCollector]
	// limits has each *limit.Limit under its key.
	limits sync.Map
}

// Protocol holds the series of one wire protocol.
type Protocol struct {
	Connections    prometheus.Gauge
	received, sent prometheus.Counter
	durations      prometheus.ObserverVec
	failures       *prometheus.CounterVec
	// byRequest has the series of durations, by the name of the request.
	byRequest sync.Map
}

// New returns a registry with the Go runtime's and the process's series in it.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with, byProtocol := promauto.With(m.registry), []string{"protocol"}
	connections := with.NewGaugeVec(prometheus.GaugeOpts{Name: "sluice_connections", Help: "Open connections that have sent a request."}, byProtocol)
	received := with.NewCounterVec(prometheus.CounterOpts{Name: "sluice_received_bytes_total", Help: "Bytes of requests."}, byProtocol)
	sent := with.NewCounterVec(prometheus.CounterOpts{Name: "sluice_sent_bytes_total", Help: "Bytes of replies."}, byProtocol)
	durations := with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sluice_request_duration_seconds", Help: "Time from the start of a request to its reply, long polls included.", Buckets: latencyBuckets,
	}, []string{"protocol", "request"})
	failures := with.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_errors_total", Help: "Native requests, and partitions of Kafka's Produce and Fetch, that were answered with an error.",
	}, []string{"protocol", "code"})
	protocol := func(name string) *Protocol {
		return &Protocol{
			Connections: connections.WithLabelValues(name), received: received.WithLabelValues(name), sent: sent.WithLabelValues(name),
			durations: durations.MustCurryWith(prometheus.Labels{"protocol": name}), failures: failures.MustCurryWith(prometheus.Labels{"protocol": name}),
		}
	}
	m.Kafka, m.Native = protocol("kafka"), protocol("native")
	m.closes = with.NewCounterVec(prometheus.CounterOpts{Name: "sluice_connections_closed_total", Help: "Connections that the server closed."}, []string{"reason"})
	m.syncs = with.NewHistogram(prometheus.HistogramOpts{Name: "sluice_sync_duration_seconds", Help: "Time that each commit took to sync.", Buckets: latencyBuckets})
	m.register(with)
	registerBuild(with)
	m.Topics, m.Users = newTrafficTable("topic"), newTrafficTable("user")
	m.registry.MustRegister(m.Topics, m.Users)
	return m
}

// Served counts one request, under its protocol's own name for it.
func (p *Protocol) Served(request string, start time.Time, receivedBytes, sentBytes int) {
	p.durationsOf(request).Observe(time.Since(start).Seconds())
	p.received.Add(float64(receivedBytes))
	p.sent.Add(float64(sentBytes))
}

// durationsOf spares each request the vector's lock and its checks of the label.
func (p *Protocol) durationsOf(request string) prometheus.Observer {
	if known, ok := p.byRequest.Load(request); ok {
		return known.(prometheus.Observer)
	}
	observer := p.durations.WithLabelValues(request)
	p.byRequest.Store(request, observer)
	return observer
}

// Failed counts one error, under its protocol's code for it.
func (p *Protocol) Failed(code string) { p.failures.WithLabelValues(code).Inc() }

// Closed counts a connection that the server closed.
func (m *Metrics) Closed(reason string) { m.closes.WithLabelValues(reason).Inc() }

// Synced counts one sync of the store.
func (m *Metrics) Synced(took time.Duration) { m.syncs.Observe(took.Seconds()) }

// Gauge exports a value that is read at each scrape.
func (m *Metrics) Gauge(name, help string, value func() float64) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value))
}

// Handler serves the registry.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}
