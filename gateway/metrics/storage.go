package metrics

import "github.com/prometheus/client_golang/prometheus"

// StoredTopic is what the embedded engine holds of one topic.
type StoredTopic struct {
	// Name is empty for a topic that counts only toward the totals.
	Name                          string
	Partitions, OfflinePartitions int
	Bytes                         int64
}

var (
	topicsDesc      = prometheus.NewDesc("sluice_topics", "Topics stored.", nil, nil)
	partitionsDesc  = prometheus.NewDesc("sluice_partitions", "Partitions stored.", nil, nil)
	offlineDesc     = prometheus.NewDesc("sluice_offline_partitions", "Partitions that are offline because of damage.", nil, nil)
	storedBytesDesc = prometheus.NewDesc("sluice_stored_bytes", "Bytes of records stored.", nil, nil)
	topicBytesDesc  = prometheus.NewDesc("sluice_topic_stored_bytes", "Bytes of records stored, for the 1,000 largest topics.", []string{"topic"}, nil)
)

// Storage exports what eachTopic shows. It is called once for each scrape.
func (m *Metrics) Storage(eachTopic func(visit func(StoredTopic))) {
	m.registry.MustRegister(storageCollector(eachTopic))
}

type storageCollector func(visit func(StoredTopic))

func (storageCollector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{topicsDesc, partitionsDesc, offlineDesc, storedBytesDesc, topicBytesDesc} {
		ch <- desc
	}
}

func (eachTopic storageCollector) Collect(ch chan<- prometheus.Metric) {
	var topics, partitions, offline int
	var bytes int64
	var sizes largest
	eachTopic(func(t StoredTopic) {
		topics++
		partitions += t.Partitions
		offline += t.OfflinePartitions
		bytes += t.Bytes
		if t.Name != "" {
			sizes.add(t.Bytes, t.Name)
		}
	})
	ch <- prometheus.MustNewConstMetric(topicsDesc, prometheus.GaugeValue, float64(topics))
	ch <- prometheus.MustNewConstMetric(partitionsDesc, prometheus.GaugeValue, float64(partitions))
	ch <- prometheus.MustNewConstMetric(offlineDesc, prometheus.GaugeValue, float64(offline))
	ch <- prometheus.MustNewConstMetric(storedBytesDesc, prometheus.GaugeValue, float64(bytes))
	for _, series := range sizes.gauges(topicBytesDesc, 1) {
		ch <- series
	}
}
