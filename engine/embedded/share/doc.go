// Package share delivers records to the members of share groups (KIP-932) on the
// embedded engine. The members themselves are the group package's, and
// authorization is left to the caller.
//
// A group's place in a partition is a window: the first offset that it has never
// taken up, and the unfinished records before that. A window decides everything,
// and has no disk, clock or lock. A [Partition] drives one under its own mutex,
// and after each change stores the whole window as one entry of the ledger, under
// the key prefix "s/".
//
// Memory runs ahead of the ledger, and is never rolled back. Each entry replaces
// the last, so whichever commit succeeds makes all earlier changes durable, and a
// failed one is tried again. An acknowledgement is answered only once an entry
// that shows it is durable. Changes that nobody waits for share one entry while
// an earlier one is under way.
//
// Locks are not stored. After a restart, a record that was locked is available,
// and the delivery that was under way does not count.
package share
