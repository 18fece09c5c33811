// Package txn is the embedded engine's transaction coordinator. It hands out
// producer ids, knows which partitions each transaction has enrolled, and ends
// transactions, in both Kafka's first flow and that of KIP-890. Sequences, the
// last stable offset and the list of aborted transactions belong to the store.
//
// A machine decides, with no I/O and no clock; the Coordinator stores what it
// decided and only then applies it. So memory never runs ahead of the ledger:
// no reply reveals what a crash could undo, and a failed commit leaves nothing
// to roll back.
//
// A transaction's markers, its offsets and its new state share one atomic
// commit, so the Prepare states of Kafka's coordinator do not exist here.
//
// For one transactional id, either one change of state or any number of
// enrolments are on their way to disk. Enrolments can overlap because each
// carries all the records that its write depends on, whatever becomes of the
// others.
//
// The Coordinator calls Partitions and Offsets with its lock held, and takes
// that lock in commit callbacks while it holds no other.
package txn
