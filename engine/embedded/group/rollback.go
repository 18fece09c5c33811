package group

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/sluice/sluice/engine/embedded/ledger"
)

// MoveOffset returns where a committed offset belongs now, and its leader epoch there.
type MoveOffset func(topic [16]byte, partition int32, offset int64) (moved int64, leaderEpoch int32)

// AfterRollback returns the changes that a ledger needs, before Open, once it has gone
// back in time. Its members may have left since, or been given other partitions, so
// all must join again, at an epoch of at least minEpoch. The time for which their
// offsets are kept starts anew. The changes may be stored in parts, and made twice.
func AfterRollback(l ledger.Ledger, now time.Time, minEpoch int32, move MoveOffset) (records []ledger.Record, err error) {
	for key, value := range l.Scan(keyPrefix) {
		if fields, ok := strings.CutPrefix(key, offsetPrefix); ok {
			value, err = movedOffset(fields, value, now, move)
		} else {
			value, err = emptiedGroup(strings.TrimPrefix(key, membershipPrefix), value, now, minEpoch)
		}
		if err != nil {
			return nil, fmt.Errorf("entry %q: %w", key, err)
		}
		records = append(records, ledger.Record{Key: key, Value: value})
	}
	return records, nil
}

func movedOffset(keyFields string, value []byte, now time.Time, move MoveOffset) ([]byte, error) {
	key, o, err := decodeOffset(keyFields, value)
	if err != nil {
		return nil, err
	}
	if moved, leaderEpoch := move(key.Topic, key.Index, o.offset); moved != o.offset {
		o.offset, o.leaderEpoch = moved, leaderEpoch
	}
	o.committedAt = now.UnixMilli()
	out := newValue()
	o.layout(out)
	return out.out, nil
}

// emptiedGroup returns a group's record without its members, and nil for a member's.
func emptiedGroup(keyFields string, value []byte, now time.Time, minEpoch int32) ([]byte, error) {
	r := kbin.Reader{Src: []byte(keyFields)}
	r.VarintString()
	if len(r.Src) > 0 {
		return nil, nil
	}
	var old, g group
	if err := decode(value, old.layout); err != nil {
		return nil, err
	}
	g.isConsumer, g.isShare, g.protocolType, g.since = old.isConsumer, old.isShare, old.protocolType, now
	g.epoch = max(old.epoch+1, minEpoch)
	g.targetEpoch = g.epoch
	out := newValue()
	g.layout(out)
	return out.out, nil
}
