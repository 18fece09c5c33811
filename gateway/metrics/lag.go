package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// lagLifetime is how long a measurement is served before a scrape starts another.
	lagLifetime = 5 * time.Second
	// lagWait is how long a scrape waits for that one, before it serves the last.
	lagWait    = 500 * time.Millisecond
	lagTimeout = time.Minute
)

var (
	lagDesc = prometheus.NewDesc("sluice_group_lag", "Offsets of a topic that a group has not committed, or a share group not finished, for the 1,000 pairs furthest behind.",
		[]string{"group", "topic"}, nil)
	shareMembersDesc = prometheus.NewDesc("sluice_share_group_members", "Members of a share group, for the 1,000 largest.", []string{"group"}, nil)
)

// MeasureLag tells a tally about each group.
type MeasureLag func(ctx context.Context, tally *GroupTally)

// GroupTally keeps the largest figures of one measurement.
type GroupTally struct{ lags, shareMembers largest }

// Lag takes a group's lag in one topic.
func (t *GroupTally) Lag(group, topic string, lag int64) { t.lags.add(lag, group, topic) }

// ShareGroup takes the size of a share group.
func (t *GroupTally) ShareGroup(group string, members int) { t.shareMembers.add(int64(members), group) }

// Lag exports the groups' lag, which is measured when it is scraped. Once stop has
// returned, measure is not running and is not called again.
func (m *Metrics) Lag(measure MeasureLag) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	c := &lagCollector{ctx: ctx, measure: measure}
	m.registry.MustRegister(c)
	m.lag.Store(c)
	return func() {
		cancel()
		if done := c.refresh(); done != nil {
			<-done
		}
	}
}

type lagCollector struct {
	ctx     context.Context
	measure MeasureLag

	mu sync.Mutex
	// measuring is nil, or is closed when the measurement under way ends.
	measuring chan struct{}
	measured  time.Time
	series    []prometheus.Metric
}

func (c *lagCollector) Describe(ch chan<- *prometheus.Desc) {
	ch <- lagDesc
	ch <- shareMembersDesc
}

func (c *lagCollector) Collect(ch chan<- prometheus.Metric) {
	if done := c.refresh(); done != nil {
		select {
		case <-done:
		case <-time.After(lagWait):
		}
	}
	c.mu.Lock()
	series := c.series
	c.mu.Unlock()
	for _, one := range series {
		ch <- one
	}
}

// forget drops the last measurement, so that the next scrape makes another.
func (c *lagCollector) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.series, c.measured = nil, time.Time{}
}

// refresh starts a measurement if one is due, and returns measuring.
func (c *lagCollector) refresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.measuring == nil && c.ctx.Err() == nil && time.Since(c.measured) > lagLifetime {
		c.measuring = make(chan struct{})
		go c.run()
	}
	return c.measuring
}

func (c *lagCollector) run() {
	ctx, cancel := context.WithTimeout(c.ctx, lagTimeout)
	defer cancel()
	var tally GroupTally
	c.measure(ctx, &tally)
	series := append(tally.lags.gauges(lagDesc, 2), tally.shareMembers.gauges(shareMembersDesc, 1)...)

	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.measuring)
	c.series, c.measured, c.measuring = series, time.Now(), nil
}
