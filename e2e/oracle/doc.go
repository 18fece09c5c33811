// Package oracle installs and runs Apache Kafka, the reference that Sluice is
// tested against. It needs Java 17 or later and Maven on the PATH.
//
// The jars go to the user's cache directory, once. Clusters run in KRaft mode
// on loopback, in JVMs tuned to start quickly and stay small.
//
// To iterate on a test without starting a JVM each time, keep one running:
//
//	go run ./e2e/oracle/serve [property=value ...]
//
// It prints a KAFKA_ORACLE=host:port line. With that variable set, [Shared]
// uses the running broker.
package oracle
