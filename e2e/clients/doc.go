// Package clients runs other people's Kafka clients against the binary: Java,
// confluent-kafka, kcat, kafka-python, aiokafka, KafkaJS, sarama and kafka-go.
// Each produces with every codec, consumes in a group, administers, logs in
// and uses transactions, on the embedded engine and in front of Apache Kafka.
package clients
