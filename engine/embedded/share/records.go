package share

// The ledger holds one entry for each group and partition. Numbers are zigzag varints.
//
//	key:   s/ topic id:16 <partition> group
//	value: formatVersion <next> and, for each run of like slots:
//	       <offsets since the last run's end, or since 0> <length> <deliveries> <state>

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
)

const (
	keyPrefix     = "s/"
	formatVersion = 1
)

var errMalformed = errors.New("the record is malformed")

// Key names a group's place in a partition.
type Key struct {
	Group string
	Place
}

// Place names a partition.
type Place struct {
	Topic     [16]byte
	Partition int32
}

func (k Key) encode() string {
	key := append([]byte(keyPrefix), k.Topic[:]...)
	return string(kbin.AppendVarint(key, k.Partition)) + k.Group
}

func decodeKey(key string) (k Key, err error) {
	r := kbin.Reader{Src: []byte(strings.TrimPrefix(key, keyPrefix))}
	copy(k.Topic[:], r.Span(len(k.Topic)))
	k.Partition = r.Varint()
	k.Group = string(r.Src)
	if !r.Ok() {
		return k, errMalformed
	}
	return k, nil
}

// stored returns a slot as a restart is to find it.
func (s slot) stored() (deliveries int16, _ state) {
	if s.state == locked {
		return s.deliveries - 1, available
	}
	return s.deliveries, s.state
}

func (w *window) encode() []byte {
	value := kbin.AppendVarlong([]byte{formatVersion}, w.next)
	end := int64(0)
	for rest := w.slots; len(rest) > 0; {
		first := rest[0].offset
		deliveries, state := rest[0].stored()
		length := 1
		for ; length < len(rest) && rest[length].offset == first+int64(length); length++ {
			if d, s := rest[length].stored(); d != deliveries || s != state {
				break
			}
		}
		for _, n := range [...]int64{first - end, int64(length), int64(deliveries), int64(state)} {
			value = kbin.AppendVarlong(value, n)
		}
		rest, end = rest[length:], first+int64(length)
	}
	return value
}

func decodeWindow(value []byte) (w window, err error) {
	if len(value) == 0 {
		return w, errMalformed
	}
	if value[0] != formatVersion {
		return w, fmt.Errorf("the record has format %d, and this release reads only %d", value[0], formatVersion)
	}
	r := kbin.Reader{Src: value[1:]}
	next := r.Varlong()
	for len(r.Src) > 0 {
		skipped, length, deliveries, stored := r.Varlong(), r.Varlong(), int16(r.Varlong()), state(r.Varlong())
		if skipped < 0 || length <= 0 || length > int64(maxSlots-len(w.slots)) || stored != available && !stored.isDead() {
			return w, errMalformed
		}
		slots := w.enter(w.next+skipped, w.next+skipped+length)
		for i := range slots {
			slots[i].deliveries, slots[i].state = deliveries, stored
		}
	}
	if !r.Ok() || len(w.slots) > 0 && w.next > next {
		return w, errMalformed
	}
	w.next = next
	return w, nil
}
