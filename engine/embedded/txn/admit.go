package txn

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/embedded/ledger"
)

// Write describes the transactional batches of one Produce request.
type Write struct {
	TransactionalID string
	Producer        Producer
	// Partitions all exist.
	Partitions []Partition
	// Version is that of the request.
	Version int16
}

// Enrols reports whether the write adds its partitions to the transaction (KIP-890).
func (w Write) Enrols() bool { return w.Version >= 12 }

// Admit lets a write into its transaction. It does not block.
//
// If every partition may be written, Admit calls via once and returns nil. via
// must put the batches in the same commit as the records it is given, of which
// there may be none. It runs under the coordinator's lock, so the batches are
// ahead of any marker for their transaction.
//
// Otherwise Admit stores nothing and returns a Produce error code for each
// partition. Those with code 0 may be offered again without the others.
func (c *Coordinator) Admit(w Write, via ledger.CommitFunc) []int16 {
	c.mu.Lock()
	defer c.mu.Unlock()

	_, err := c.machine.owned(w.TransactionalID, w.Producer)
	if f := c.flights[w.TransactionalID]; err == nil && f != nil && !f.shared {
		// Older clients retry a Produce on this code, and not on the true one.
		err = kerr.NotEnoughReplicas
		if w.Enrols() {
			err = kerr.ConcurrentTransactions
		}
	}
	if err != nil {
		return slices.Repeat([]int16{writeCode(err, true)}, len(w.Partitions))
	}

	if w.Enrols() {
		if ch := c.machine.enrol(time.Now().UnixMilli(), w.TransactionalID, w.Producer, w.Partitions).change; ch != nil {
			c.commit(ch, via)
			return nil
		}
	}
	var codes []int16
	for i, p := range w.Partitions {
		if err := c.machine.verify(w.TransactionalID, w.Producer, p); err != nil {
			if codes == nil {
				codes = make([]int16, len(w.Partitions))
			}
			codes[i] = writeCode(err, w.Version >= 11)
		}
	}
	if codes == nil {
		via(nil, func(error) {})
	}
	return codes
}

// writeCode is the code with which Produce and TxnOffsetCommit report err.
func writeCode(err *kerr.Error, knowsAbortable bool) int16 {
	if err == kerr.TransactionAbortable && !knowsAbortable {
		return kerr.InvalidTxnState.Code
	}
	return code(err, false)
}
