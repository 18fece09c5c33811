package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	// maxLagSeries keeps those that are furthest behind.
	maxLagSeries = 1000
	lagLifetime  = 5 * time.Second
	lagTimeout   = 5 * time.Second
)

var lagDesc = prometheus.NewDesc("sluice_group_lag", "Offsets between a group's commits and the end of a topic, for the 1,000 pairs furthest behind.",
	[]string{"group", "topic"}, nil)

// Lag exports the groups' lag, which measure is asked for when it is scraped.
func (m *Metrics) Lag(measure func(context.Context) kadm.DescribedGroupLags) {
	m.registry.MustRegister(&lagCollector{measure: measure})
}

type lagCollector struct {
	measure func(context.Context) kadm.DescribedGroupLags

	mu       sync.Mutex
	measured time.Time
	series   []prometheus.Metric
}

func (c *lagCollector) Describe(ch chan<- *prometheus.Desc) { ch <- lagDesc }

func (c *lagCollector) Collect(ch chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.measured) > lagLifetime {
		ctx, cancel := context.WithTimeout(context.Background(), lagTimeout)
		defer cancel()
		c.series, c.measured = lagSeries(c.measure(ctx)), time.Now()
	}
	for _, series := range c.series {
		ch <- series
	}
}

func lagSeries(groups kadm.DescribedGroupLags) (series []prometheus.Metric) {
	// A label must be UTF-8, and a group's name can be any 32 KiB.
	label := func(name string) string { return strings.ToValidUTF8(name[:min(len(name), 255)], "\ufffd") }
	lags := map[[2]string]int64{}
	for _, g := range groups {
		for _, t := range g.Lag.TotalByTopic() {
			lags[[2]string{label(g.Group), label(t.Topic)}] += t.Lag
		}
	}
	pairs := slices.SortedFunc(maps.Keys(lags), func(a, b [2]string) int { return cmp.Or(cmp.Compare(lags[b], lags[a]), slices.Compare(a[:], b[:])) })
	for _, pair := range pairs[:min(len(pairs), maxLagSeries)] {
		series = append(series, prometheus.MustNewConstMetric(lagDesc, prometheus.GaugeValue, float64(lags[pair]), pair[:]...))
	}
	return series
}
