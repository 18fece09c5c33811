package main

// target compares two measurements, or one without a peer to a number. A negative ratio is a ceiling.
type target struct {
	label, ours, peer, peerLabel string
	ratio                        float64
}

func againstKafka(label, metric string, ratio float64) target {
	return target{label, sluice + " " + metric, defaultKafka + " " + metric, "Kafka", ratio}
}

func againstSyncedKafka(label, metric string, ratio float64) target {
	return target{label, sluice + " " + metric, syncedKafka + " " + metric, "synced Kafka", ratio}
}

var targets = []target{
	againstKafka("64 writers of 1 KiB, records/s", "writers records/s", 1.5),
	againstSyncedKafka("64 writers of 1 KiB, records/s", "writers records/s", 3),
	{"The same over 10,000 partitions", "sluice spread records/s", "sluice unspread records/s", "64 partitions", 0.7},
	againstKafka("16 writers of 16 KiB, MiB/s", "sweep 16 KiB MiB/s", 1.1),
	againstKafka("16 writers of 64 KiB, MiB/s", "sweep 64 KiB MiB/s", 1.1),
	againstKafka("Kafka's producer perf test, records/s", "perf-test records/s", 1.1),
	againstKafka("32 groups committing 8 offsets, commits/s", "commits requests/s", 1.5),
	againstKafka("16 producers of transactions, commits/s", "transactions commits/s", 4),
	againstKafka("Producer to one reader, p99 ms", "one-reader p99 ms", -1.0/2),
	againstKafka("To 100 readers of one partition, p99 ms", "many-readers p99 ms", -1.0/2),
	againstKafka("To one reader of 2,000 partitions, p99 ms", "many-partitions p99 ms", -1.0/6),
	againstSyncedKafka("Bulk acks=all, MiB/s", "bulk-all MiB/s", 1),
	againstKafka("Bulk acks=1, MiB/s", "uncompressed MiB/s", 1),
	againstKafka("Bulk acks=1, machine CPU s/GiB", "uncompressed machine s/GiB", -0.8),
	againstKafka("Bulk acks=1 lz4, MiB/s", "lz4 MiB/s", 1),
	againstKafka("Bulk acks=1 lz4, machine CPU s/GiB", "lz4 machine s/GiB", -0.8),
	againstKafka("Reading a backlog from memory, MiB/s", "backlog MiB/s", 1),
	againstKafka("Reading a backlog from disk after a restart, MiB/s", "cold MiB/s", 1),
	againstKafka("Small writes over TLS, records/s", "tls-small-writes records/s", 1.2),
	againstKafka("Bulk writes over TLS, MiB/s", "tls-bulk-writes MiB/s", 1.2),
	againstKafka("Small reads over TLS, MiB/s", "tls-small-reads MiB/s", 1.2),
	againstKafka("Bulk reads over TLS, MiB/s", "tls-bulk-reads MiB/s", 1.2),
	againstKafka("16 queue workers on one partition, records/s", "queue records/s", 1),
	againstKafka("16 queue workers, a record at a time, records/s", "queue-single records/s", 1),
	{"One native publish from a blocking socket, p50 µs", "sluice blocking publish µs", "floor of a publish µs", "a sync and a round trip", -2},
	{"The same from a Go connection, p50 µs", "sluice publish µs", "floor of a publish µs", "a sync and a round trip", -2},
	{"SDK publish, MiB/s", "sdk library-write MiB/s", "franz-go library-write MiB/s", "franz-go", 0.8},
	{"SDK consume, MiB/s", "sdk library-read MiB/s", "franz-go library-read MiB/s", "franz-go", 0.8},
	{"Proxy mode before one broker, writing, MiB/s", "proxy relayed-write MiB/s", "HAProxy relayed-write MiB/s", "HAProxy", 0.8},
	{"Proxy mode before one broker, reading, MiB/s", "proxy relayed-read MiB/s", "HAProxy relayed-read MiB/s", "HAProxy", 0.8},
	{"Proxy mode before three brokers, median latency added, ms", "gateway added ms", "", "", -0.2},
	{"Proxy mode before three brokers, writing, MiB/s", "gateway cluster-write MiB/s", "direct cluster-write MiB/s", "no gateway", 0.8},
	{"Proxy mode before three brokers, reading, MiB/s", "gateway cluster-read MiB/s", "direct cluster-read MiB/s", "no gateway", 0.8},
	againstKafka("Start to first write, ms", "start ms", -1.0/30),
	againstKafka("RSS idle, MiB", "idle MiB", -0.1),
	againstKafka("RSS under 64 writers, MiB", "writers MiB", -0.1),
	{"Restart after a kill with 10 GiB, ms", "sluice restart 10 GiB ms", "sluice restart 1 GiB ms", "1 GiB", -2},
}
