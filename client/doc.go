// Package client is the Go SDK for Sluice's native protocol.
//
// [Dial] returns a [Client], which administers topics and groups and makes
// a [Producer], a [Consumer] or a [Queue]. They all reconnect by themselves. Failures
// match the package's Err values under [errors.Is].
//
// # Goroutines
//
// A Partitioner runs within Send, and OnReset within Next. A producer's callbacks run on
// one goroutine of that producer, and each [PartitionsFunc] on one of its consumer.
// [Hooks] run on any.
//
// # Offsets
//
// The server stores the next offset to read, as Kafka does, and so do the
// methods of [Client]. The methods of [Consumer] take and return the offset of
// a record: storing offset 7 there means that reading goes on at 8.
//
// # Bytes
//
// A producer borrows a message's bytes until it reports the outcome. A consumed
// record's bytes belong to the caller, but share memory with the records read
// along with it, so copy the ones that are kept for long.
package client
