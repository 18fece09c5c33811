// Package ecosystem runs programs built on Kafka against the binary: Kafka's own
// tools, Streams, Connect with Debezium, MirrorMaker 2 and Confluent's serializers.
//
// The tests have the build tag interop. They need Java, Maven, Python, Node.js, a
// C compiler and Debian's PostgreSQL server, and install the rest into the user's
// cache directory at the versions pinned in testdata.
package ecosystem
