package api

// Limits are the settings that the bounds on requests follow.
type Limits struct {
	// ProduceBytes bounds a Produce.
	ProduceBytes int
	// Names is the most topics, partitions, groups or transactional ids that may exist.
	Names int
}

// size is how much room an API's requests get. Decoding can take a hundred times
// a frame's size, so each gets no more than its clients need.
type size uint8

const (
	small    size = iota + 1
	ordinary      // It names one thing, or a few.
	members       // It grows with a group's members, in bytes that are not decoded.
	listing       // It may name everything that exists, so its elements are counted too.
	records
)

const (
	// bytesPerName holds a topic's longest name, with what a request says about it.
	bytesPerName = 320
	// elementsPerName allows for a few partitions or configs under each name.
	elementsPerName = 5
	// fewestNames keeps low limits from refusing a request that repeats itself,
	// or that asks about things which do not exist.
	fewestNames = 20_000
)

// MaxRequestBytes returns the size of the largest request. The row may be nil.
func (r *Row) MaxRequestBytes(l Limits) int {
	if r == nil {
		return 1 << 20
	}
	switch r.size {
	case small:
		return 64 << 10
	case members:
		return 4 << 20
	case listing:
		return max(l.Names, fewestNames) * bytesPerName
	case records:
		return l.ProduceBytes
	}
	return 1 << 20
}

// SizeHint names the settings behind MaxRequestBytes, as the end of an error
// message. It is empty for a limit that is fixed. The row may be nil.
func (r *Row) SizeHint() string {
	switch {
	case r != nil && r.size == records:
		return " (limits.max_produce_request_bytes)"
	case r != nil && r.size == listing:
		return " (it follows limits.max_partitions, max_groups and max_transactional_ids)"
	}
	return ""
}

// MaxElements bounds what Row.Elements counts in one request.
func (l Limits) MaxElements() int { return max(l.Names, fewestNames) * elementsPerName }
