// Package gap describes the offsets that a partition skips when its data has gone
// back in time, so that those which clients have seen are not given out again.
//
// A gap has a leader epoch of its own, in which no record is written. It starts
// where the partition ended, and its end follows from that epoch. So a client can
// find every gap with OffsetForLeaderEpoch alone.
package gap

const (
	// shift leaves four million offsets between the ends of two epochs, which are a
	// second apart, and keeps all of them below 2^53 for JavaScript.
	shift = 22

	// MinEpoch is the lowest epoch of a gap. No Kafka cluster counts that far.
	MinEpoch = 1 << 24
)

// End returns the offset that follows the gap of an epoch.
func End(epoch int32) int64 { return int64(epoch) << shift }

// LatestEpoch returns the highest epoch whose gap would end at or before offset.
func LatestEpoch(offset int64) int32 { return int32(offset >> shift) }
