// Package ledger is how the group and transaction coordinators keep state: as
// entries in the store's durable table, each under a key prefix of its own.
package ledger

import (
	"iter"

	"github.com/sluice/sluice/store"
)

// Record sets one entry, or removes it if Value is nil. Value is handed over.
type Record = store.Record

// CommitFunc stores records, all or none, after those of every earlier call,
// and calls done once they are durable or have failed. It never blocks and
// never calls done itself, so a caller may hold a lock to fix the order.
//
// The done functions run one at a time, in the order of the calls: they may take
// a lock, and must not wait for another commit. With no records, a commit costs
// no write, and done says that everything committed before has finished.
//
// A failure is either a full disk, after which nothing of the commit is stored
// and later commits may succeed, or a broken one, after which none does.
type CommitFunc func(records []Record, done func(error))

// Ledger is a durable table of keys and values.
type Ledger interface {
	// Commit is a CommitFunc.
	Commit(records []Record, done func(error))
	// Scan yields the entries under a key prefix, in key order, as of the
	// commits written so far. It walks the whole table, so it is for starting
	// up and for reloading after a failed commit. Values must not be modified.
	Scan(prefix string) iter.Seq2[string, []byte]
}
