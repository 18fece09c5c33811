package ledger

import (
	"strings"

	"github.com/sluice/sluice/kafkawire"
)

// A commit can carry batches that show its changes to the readers of Kafka's offsets
// topic. They travel among its records, since a commit may pass through another
// coordinator and gain more, but they never enter the table.
const shownPrefix = "!"

// Shown is a batch of one group's records.
type Shown struct {
	// Tenant is the prefix of the tenant whose own topic the batch is for, or empty.
	Tenant string
	Group  string
	Batch  kafkawire.Batch
}

// Record wraps s for a commit.
func (s Shown) Record() Record {
	return Record{Key: shownPrefix + s.Tenant + "/" + s.Group, Value: s.Batch}
}

// AsShown is the reverse of Record. It reports false for an entry of the table.
func AsShown(r Record) (Shown, bool) {
	names, ok := strings.CutPrefix(r.Key, shownPrefix)
	if !ok {
		return Shown{}, false
	}
	tenant, group, _ := strings.Cut(names, "/")
	return Shown{tenant, group, r.Value}, true
}
