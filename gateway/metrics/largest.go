package metrics

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// maxSeries is how many groups, topics or users have series of their own in one metric.
const maxSeries = 1000

// label makes a label of a name, which can be any 32 KiB. A label must be UTF-8.
func label(name string) string { return strings.ToValidUTF8(name[:min(len(name), 255)], "\ufffd") }

// largest keeps the maxSeries largest of any number of values.
type largest struct{ samples []sample }

type sample struct {
	value int64
	names [2]string
}

// add takes a value with one name or two.
func (l *largest) add(value int64, names ...string) {
	s := sample{value: value}
	copy(s.names[:], names)
	l.samples = append(l.samples, s)
	if len(l.samples) == 2*maxSeries {
		l.trim()
	}
}

// trim breaks ties by name, so that the same series stay from one scrape to the next.
func (l *largest) trim() {
	slices.SortFunc(l.samples, func(a, b sample) int {
		if a.value != b.value {
			return cmp.Compare(b.value, a.value)
		}
		return slices.Compare(a.names[:], b.names[:])
	})
	l.samples = l.samples[:min(len(l.samples), maxSeries)]
}

// gauges adds up the values whose names give the same labels.
func (l *largest) gauges(desc *prometheus.Desc, labelCount int) (series []prometheus.Metric) {
	l.trim()
	values := map[[2]string]int64{}
	for _, s := range l.samples {
		values[[2]string{label(s.names[0]), label(s.names[1])}] += s.value
	}
	for labels, value := range values {
		series = append(series, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels[:labelCount]...))
	}
	return series
}
