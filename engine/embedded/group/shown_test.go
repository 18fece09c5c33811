package group

import (
	"bytes"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/kafkawire"
)

// shownTopic is the offsets topic once compacted: each group's keys and values.
type shownTopic map[string]shownKeys

type shownKeys map[string][]byte

func (k shownKeys) Has(key, value []byte) bool {
	held, found := k[string(key)]
	delete(k, string(key))
	return found && (value == nil || bytes.Equal(held, value))
}

func (k shownKeys) Rest() (keys [][]byte) {
	for key := range k {
		keys = append(keys, []byte(key))
	}
	return keys
}

// take applies the batches among a commit's records, and returns the rest.
func (topic shownTopic) take(records []ledger.Record) []ledger.Record {
	return slices.DeleteFunc(records, func(record ledger.Record) bool {
		shown, ok := ledger.AsShown(record)
		if !ok {
			return false
		}
		if topic[shown.Group] == nil {
			topic[shown.Group] = shownKeys{}
		}
		_ = shown.Batch.Scan(kafkawire.MaxWholeBytes, func(r kafkawire.Record) bool {
			apply(topic[shown.Group], []ledger.Record{{Key: string(r.Key), Value: r.Value}})
			return true
		})
		return true
	})
}

// checkShown holds what the commits have shown to what a comparison finds. After a
// failed commit the engine makes that comparison, so then this one does the same.
func (w *world) checkShown() {
	w.t.Helper()
	if w.disk.inFlight() > 0 {
		return
	}
	for _, id := range append(w.IDs(""), slices.Collect(maps.Keys(w.disk.shown))...) {
		w.ShowMissing("", id, maps.Clone(w.disk.shown[id]), func(missing []ledger.Record) {
			if len(missing) > 0 && !w.disk.shownStale {
				w.t.Fatalf("the offsets topic has %q, and lacks %q", w.disk.shown[id], missing[0].Value[kafkawire.BatchHeaderBytes:])
			}
			w.disk.shown.take(missing)
		})
	}
	w.disk.shownStale = false
}
