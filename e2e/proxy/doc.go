// Package proxy tests the built binary in front of a cluster: franz-go's fake
// one by default, and three Apache Kafka brokers with the interop tag.
//
// Of the interop tests, those named TestQuick are the short ones, and share one cluster.
package proxy
