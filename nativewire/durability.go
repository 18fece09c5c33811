package nativewire

import "fmt"

// Durability says what a record has to survive before it is acknowledged. Its
// value is its byte on the wire.
type Durability uint8

// The tiers.
const (
	// Sync survives power loss.
	Sync Durability = 1
	// Batched promises the same as Sync: every sync is shared by all who wait.
	Batched Durability = 2
	// Buffered survives a killed server, but not power loss.
	Buffered Durability = 3
)

// DurabilityError is a byte that names no tier.
type DurabilityError struct{ Byte byte }

func (e *DurabilityError) Error() string {
	return fmt.Sprintf("unknown durability byte %d; the tiers are 1 (Sync), 2 (Batched) and 3 (Buffered)", e.Byte)
}

// DurabilityFromByte returns the tier with that byte, or a *DurabilityError.
func DurabilityFromByte(b byte) (Durability, error) {
	if d := Durability(b); Sync <= d && d <= Buffered {
		return d, nil
	}
	return 0, &DurabilityError{Byte: b}
}

// String returns the tier's name.
func (d Durability) String() string {
	switch d {
	case Sync:
		return "Sync"
	case Batched:
		return "Batched"
	case Buffered:
		return "Buffered"
	}
	return fmt.Sprintf("Durability(%d)", uint8(d))
}

func (c *codec) durability(d *Durability) {
	b := [1]byte{byte(*d)}
	c.raw(b[:])
	if c.decoding {
		var err error
		if *d, err = DurabilityFromByte(b[0]); err != nil {
			c.fail(err)
		}
	}
}
