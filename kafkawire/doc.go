// Package kafkawire turns Kafka's bytes into values and back: request and
// response frames, the version table, and v2 record batches in all five
// codecs. Message bodies are kmsg's. The package does no I/O and keeps no
// state, so everything in it is safe for concurrent use.
package kafkawire
