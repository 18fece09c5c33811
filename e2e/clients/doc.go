// Package clients runs other people's Kafka clients against the binary, on the
// embedded engine and in front of Apache Kafka. It needs Java, Maven, Python,
// Node.js and kcat, and installs the libraries into the user's cache directory.
//
// Each client has a driver in testdata, which takes a command, a topic and a
// group. The tests prepare the server and judge the outcome with franz-go.
//
//	produce   Write each codec's name, in that codec, to the partition of its number.
//	consume   Print and commit the topic's committed records in the group, until SIGTERM.
//	follow    Print the records of all five partitions, outside any group, until SIGTERM.
//	admin     Print the topic's partition count and retention.ms, the group's name and its
//	          offset in partition 0. Create TOPIC-new, delete TOPIC-old, double the retention,
//	          delete the first record, grow the topic to 7 partitions and delete the group.
//	transact  Write "first", "aborted" and "last" to partition 0, in a transaction each, and
//	          abort the second. The nth also commits offset 1 of partition n for the group.
//	work      Print the topic's records in the share group, each after its delivery count, until
//	          SIGTERM. Each poll accepts the records of the last.
//	judge     As work, but reject "bad", release "poison", release "flaky" the first time, renew
//	          the lock on "slow" if the client can, and accept the rest.
//
// The record for a word has it as the key, 100 times over as the value, and in a
// header. BROKER holds the address. If CA_FILE is set, the driver logs in over
// TLS with MECHANISM, LOGIN and PASSWORD. GROUP_PROTOCOL=consumer asks for KIP-848.
// BROKER may be a list, and REBOOTSTRAP has Java and kcat go back to it when all brokers are down.
package clients
