package settings

import "github.com/twmb/franz-go/pkg/kmsg"

// engineFacts are the read-only broker configs that tools ask for, and that have a
// true value on the embedded engine. The defaults are Kafka's.
var engineFacts = []Definition{
	fact(kmsg.ConfigTypeList, "process.roles", "", "The one node is the broker and the controller."),
	fact(kmsg.ConfigTypeString, "broker.rack", "", "The one broker is in no rack."),
	fact(kmsg.ConfigTypeShort, "offsets.topic.replication.factor", "3", "There is one copy of the groups and their offsets."),
	fact(kmsg.ConfigTypeInt, "offsets.topic.num.partitions", "50", "The partitions that __consumer_offsets is created with."),
	fact(kmsg.ConfigTypeInt, "offsets.topic.segment.bytes", "104857600", "The segment size that __consumer_offsets is created with."),
	fact(kmsg.ConfigTypeInt, "offsets.topic.compression.codec", "0", "The records of __consumer_offsets are not compressed."),
	fact(kmsg.ConfigTypeLong, "offsets.retention.check.interval.ms", "600000", "How often expired offsets are dropped."),
	fact(kmsg.ConfigTypeShort, "transaction.state.log.replication.factor", "3", "There is one copy of the transactions' state."),
	fact(kmsg.ConfigTypeInt, "transaction.state.log.min.isr", "2", "There is one copy of the transactions' state."),
	fact(kmsg.ConfigTypeShort, "share.coordinator.state.topic.replication.factor", "3", "There is one copy of the share groups' state."),
	fact(kmsg.ConfigTypeShort, "share.coordinator.state.topic.min.isr", "2", "There is one copy of the share groups' state."),
	fact(kmsg.ConfigTypeInt, "producer.id.expiration.ms", "86400000", "How long a partition remembers a silent producer."),
	fact(kmsg.ConfigTypeInt, "group.max.size", "2147483647", "The most members of a classic group."),
	fact(kmsg.ConfigTypeInt, "group.consumer.max.size", "2147483647", "The most members of a KIP-848 group."),
	fact(kmsg.ConfigTypeString, "group.consumer.migration.policy", "bidirectional", "A group changes its protocol either way while it runs."),
	fact(kmsg.ConfigTypeInt, "group.consumer.min.session.timeout.ms", "45000", "The least that consumer.session.timeout.ms may be."),
	fact(kmsg.ConfigTypeInt, "group.consumer.max.session.timeout.ms", "60000", "The most that consumer.session.timeout.ms may be."),
	fact(kmsg.ConfigTypeInt, "group.consumer.min.heartbeat.interval.ms", "5000", "The least that consumer.heartbeat.interval.ms may be."),
	fact(kmsg.ConfigTypeInt, "group.consumer.max.heartbeat.interval.ms", "15000", "The most that consumer.heartbeat.interval.ms may be."),
	fact(kmsg.ConfigTypeBoolean, "log.cleaner.enable", "true", "Topics that ask for compaction get it."),
	fact(kmsg.ConfigTypeLong, "log.retention.check.interval.ms", "300000", "How often retention is applied."),
	fact(kmsg.ConfigTypeBoolean, "remote.log.storage.system.enable", "false", "Whether the server has a bucket."),
	fact(kmsg.ConfigTypeInt, "fetch.max.bytes", "57671680", "The most records in one reply, in bytes."),
}

// Listeners is the read-only broker configs that describe connections and logins. The
// gateway gives them their values, on either engine.
var Listeners = sorted(Table{
	fact(kmsg.ConfigTypeList, "listeners", "PLAINTEXT://:9092", "The addresses that take Kafka's and native clients."),
	fact(kmsg.ConfigTypeList, "advertised.listeners", "", "The addresses that clients are told to dial."),
	fact(kmsg.ConfigTypeString, "listener.security.protocol.map", "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"The security protocol of each listener."),
	fact(kmsg.ConfigTypeList, "sasl.enabled.mechanisms", "GSSAPI", "The mechanisms that are offered. Some need TLS, or a client on the same machine."),
	fact(kmsg.ConfigTypeString, "ssl.client.auth", "none", "Whether the first listener with TLS asks for a certificate."),
	fact(kmsg.ConfigTypeLong, "connections.max.reauth.ms", "0", "How long a login lasts, or 0 for no limit."),
	fact(kmsg.ConfigTypeLong, "connections.max.idle.ms", "600000", "How long an idle connection stays open."),
	fact(kmsg.ConfigTypeInt, "max.connections", "2147483647", "The most connections of Kafka's and native clients."),
	fact(kmsg.ConfigTypeInt, "socket.request.max.bytes", "104857600", "The largest Produce request."),
})

// DescribeFacts lists the read-only configs of t, given the values that they have.
func (t Table) DescribeFacts(values map[string]string) []Entry {
	b := Broker{Static: map[string]string{}}
	entries := make([]Entry, len(t))
	for i, d := range t {
		if value, ok := values[d.Name]; ok && value != d.Default {
			b.Static[d.Name] = value
		}
		entries[i] = d.entry(b.synonyms(d.Name))
	}
	return entries
}
