package metrics

import (
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice/sluice/internal/build"
	"github.com/sluice/sluice/internal/limit"
)

func registerBuild(with promauto.Factory) {
	with.NewGauge(prometheus.GaugeOpts{
		Name: "sluice_build_info", Help: "Always 1. Its labels say which release is running.",
		ConstLabels: prometheus.Labels{"version": build.Version(), "go": runtime.Version()},
	}).Set(1)
}

// Limit exports how much of a limit is used, and how often it has refused.
func (m *Metrics) Limit(l *limit.Limit) {
	m.limits.Store(l.Key, l)
	with, labels := promauto.With(m.registry), prometheus.Labels{"limit": l.Key}
	with.NewGauge(prometheus.GaugeOpts{Name: "sluice_limit_max", Help: "A limit that all clients share.", ConstLabels: labels}).Set(float64(l.Max))
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "sluice_limit_used", Help: "How much of the limit is taken.", ConstLabels: labels},
		func() float64 { return float64(l.Used()) })
	with.NewCounterFunc(prometheus.CounterOpts{Name: "sluice_limit_refusals_total", Help: "Times that the limit turned something away.", ConstLabels: labels},
		func() float64 { return float64(l.Refusals()) })
}

// Limits returns those that are exported, in no order.
func (m *Metrics) Limits() (all []*limit.Limit) {
	for _, l := range m.limits.Range {
		all = append(all, l.(*limit.Limit))
	}
	return all
}

// Certificate exports the status of the certificate for one use.
func (m *Metrics) Certificate(use string, status func() (expires time.Time, healthy bool)) {
	with, labels := promauto.With(m.registry), prometheus.Labels{"use": use}
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sluice_certificate_expiry_timestamp_seconds", Help: "When the certificate in use expires.", ConstLabels: labels,
	}, func() float64 {
		expires, _ := status()
		return float64(expires.Unix())
	})
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sluice_certificate_healthy", Help: "1 while the files hold the certificate in use, and it is valid.", ConstLabels: labels,
	}, func() float64 {
		if _, healthy := status(); healthy {
			return 1
		}
		return 0
	})
}
