package store

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"
)

// Record sets one entry of the store's table, or removes it if Value is nil.
// Value is handed over.
type Record struct {
	Key   string
	Value []byte
}

// table is for small state, such as committed offsets. It lives in memory.
type table struct {
	mu      sync.RWMutex // Changing entries takes writeMu as well.
	entries map[string][]byte
	bytes   int64 // Of the keys and values.
}

func (t *table) set(r Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, exists := t.entries[r.Key]; exists {
		t.bytes -= int64(len(r.Key) + len(old))
	}
	if r.Value == nil {
		delete(t.entries, r.Key)
	} else {
		t.bytes += int64(len(r.Key) + len(r.Value))
		t.entries[r.Key] = r.Value
	}
}

// Get returns a value of the table as of the changes written so far, or nil.
// It must not be modified.
func (s *Store) Get(key string) []byte {
	s.table.mu.RLock()
	defer s.table.mu.RUnlock()
	return s.table.entries[key]
}

// Scan yields the table's entries under a key prefix, in key order, as of the
// changes written so far. Of those written meanwhile, it may show any part. The
// values must not be modified.
func (s *Store) Scan(prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var found []Record
		s.table.mu.RLock()
		step := inSteps(s.table.mu.RLocker())
		for key, value := range s.table.entries {
			if strings.HasPrefix(key, prefix) {
				found = append(found, Record{key, value})
			}
			step()
		}
		s.table.mu.RUnlock()
		slices.SortFunc(found, func(a, b Record) int { return cmp.Compare(a.Key, b.Key) })
		for _, r := range found {
			if !yield(r.Key, r.Value) {
				return
			}
		}
	}
}
