// Package security tests logins, ACLs, quotas and TLS against the built binary,
// in both protocols. The walk through every Kafka request, which is also compared
// with Apache Kafka, is in package differential.
//
// Its benchmarks measure how well quotas hold: make bench-quotas.
package security
