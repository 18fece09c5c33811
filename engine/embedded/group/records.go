package group

// The ledger holds three kinds of record. Numbers are zigzag varints, strings
// and bytes follow their length (-1 for null), times are Unix milliseconds (0
// for none), and every value starts with formatVersion.
//
//	key                                              value
//	g/m <group>                                      the group
//	g/m <group> member id                            one member
//	g/o <group> topic id:16 <partition> <producer>   one offset; producer -1 unless pending
//
// A group's key is a prefix of its members' keys, so a scan meets it first.

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/embedded/group/assignor"
	"github.com/sluice/sluice/engine/embedded/ledger"
)

const (
	keyPrefix        = "g/"
	membershipPrefix = keyPrefix + "m"
	offsetPrefix     = keyPrefix + "o"
	formatVersion    = 1
)

var errMalformed = errors.New("the record is malformed")

// codec reads or writes a record. Each layout is one function that serves both
// directions, so the two cannot drift apart.
type codec struct {
	reading bool
	in      kbin.Reader
	out     []byte
	bad     bool
}

func newValue() *codec { return &codec{out: append(make([]byte, 0, 32), formatVersion)} }

// decode reads a whole value through layout.
func decode(value []byte, layout func(*codec)) error {
	if len(value) == 0 {
		return errMalformed
	}
	if value[0] != formatVersion {
		return fmt.Errorf("the record has format %d, and this release reads only %d", value[0], formatVersion)
	}
	return decodeFields(value[1:], layout)
}

func decodeFields(fields []byte, layout func(*codec)) error {
	c := &codec{reading: true, in: kbin.Reader{Src: fields}}
	layout(c)
	if c.bad || !c.in.Ok() || len(c.in.Src) > 0 {
		return errMalformed
	}
	return nil
}

func number[T ~int8 | ~int | ~int32 | ~int64 | ~uint64](c *codec, v *T) {
	if c.reading {
		*v = T(c.in.Varlong())
	} else {
		c.out = kbin.AppendVarlong(c.out, int64(*v))
	}
}

func (c *codec) flag(v *bool) {
	if c.reading {
		*v = c.in.Bool()
	} else {
		c.out = kbin.AppendBool(c.out, *v)
	}
}

func (c *codec) bytes(v *[]byte) {
	if c.reading {
		*v = bytes.Clone(c.in.VarintBytes())
	} else {
		c.out = kbin.AppendVarintBytes(c.out, *v)
	}
}

func (c *codec) string(v *string) {
	if c.reading {
		*v = c.in.VarintString()
	} else {
		c.out = kbin.AppendVarintString(c.out, *v)
	}
}

func (c *codec) nullable(v **string) {
	present := *v != nil
	c.flag(&present)
	if present {
		if c.reading {
			*v = new(string)
		}
		c.string(*v)
	}
}

func (c *codec) time(v *time.Time) {
	var ms int64
	if !v.IsZero() {
		ms = v.UnixMilli()
	}
	number(c, &ms)
	if c.reading && ms != 0 {
		*v = time.UnixMilli(ms)
	}
}

func (c *codec) topicID(v *[16]byte) {
	if c.reading {
		copy(v[:], c.in.Span(len(v)))
	} else {
		c.out = append(c.out, v[:]...)
	}
}

// list is a count and that many elements, each of at least one byte.
func list[T any](c *codec, v *[]T, element func(*T)) {
	n := len(*v)
	number(c, &n)
	if c.reading && n != 0 {
		if n < 0 || n > len(c.in.Src) {
			c.bad = true
			return
		}
		*v = make([]T, n)
	}
	for i := range *v {
		element(&(*v)[i])
	}
}

// partitions is a sorted list that names each topic once.
func (c *codec) partitions(v *[]partition) {
	var topic [16]byte
	list(c, v, func(p *partition) {
		changes := p.Topic != topic
		c.flag(&changes)
		if changes {
			c.topicID(&p.Topic)
			topic = p.Topic
		} else if c.reading {
			p.Topic = topic
		}
		number(c, &p.Index)
	})
}

// held is partitions, and then the epoch of each.
func (c *codec) held(v *map[partition]int32) {
	partitions := sortedPartitions(*v)
	c.partitions(&partitions)
	for _, p := range partitions {
		epoch := (*v)[p]
		number(c, &epoch)
		if c.reading {
			put(v, p, epoch)
		}
	}
}

// layoutKind is one byte: 0 for a classic group, 1 for a KIP-848 one, and 2 for a share group.
func (g *group) layoutKind(c *codec) {
	switch {
	case c.reading:
		kind := c.in.Int8()
		g.isConsumer, g.isShare = kind == 1, kind == 2
		c.bad = c.bad || kind < 0 || kind > 2
	case g.isShare:
		c.out = append(c.out, 2)
	default:
		c.flag(&g.isConsumer)
	}
}

func (g *group) layout(c *codec) {
	g.layoutKind(c)
	number(c, &g.epoch)
	c.time(&g.since)
	if g.isConsumer || g.isShare {
		number(c, &g.targetEpoch)
		c.time(&g.targetTime)
		number(c, &g.topicsHash)
		return
	}
	number(c, &g.state)
	c.string(&g.protocolType)
	c.string(&g.protocol)
	c.string(&g.leader)
	c.bad = c.bad || g.state < empty || g.state > stable
}

func (m *member) layout(c *codec, g *group) {
	c.nullable(&m.instanceID)
	c.string(&m.clientID)
	c.string(&m.clientHost)
	number(c, &m.rebalanceTimeout)
	number(c, &m.sessionTimeout)
	list(c, &m.protocols, func(p *kmsg.JoinGroupRequestProtocol) {
		c.string(&p.Name)
		c.bytes(&p.Metadata)
	})
	if !g.isConsumer && !g.isShare {
		c.bytes(&m.assignment)
		return
	}
	number(c, &m.epoch)
	number(c, &m.previousEpoch)
	number(c, &m.progress)
	c.nullable(&m.rack)
	c.string(&m.assignor)
	c.string(&m.regex)
	list(c, &m.topics, c.string)
	list(c, &m.matched, c.string)
	c.partitions(&m.target)
	c.held(&m.assigned)
	c.held(&m.revoking)
	c.bad = c.bad || m.assignor != "" && assignor.ByName[m.assignor] == nil
}

func (k *offsetKey) layout(c *codec) {
	c.string(&k.group)
	c.topicID(&k.Topic)
	number(c, &k.Index)
	number(c, &k.producer)
}

func (o *offset) layout(c *codec) {
	number(c, &o.offset)
	number(c, &o.leaderEpoch)
	c.string(o.metadata)
	number(c, &o.committedAt)
	number(c, &o.expiresAt)
	number(c, &o.sequence)
}

func offsetRecords(writes []*write) []ledger.Record {
	records := make([]ledger.Record, len(writes), len(writes)+1) // A batch for the offsets topic may follow.
	key, value := &codec{out: []byte(offsetPrefix)}, newValue()
	for i, w := range writes {
		key.out = key.out[:len(offsetPrefix)]
		w.key.layout(key)
		records[i].Key = string(key.out)
		if w.after != nil {
			value.out = value.out[:1]
			w.after.layout(value)
			records[i].Value = bytes.Clone(value.out) // The ledger would keep spare capacity too.
		}
	}
	return records
}

// membershipRecords returns the present state of whatever changed.
func (s *machine) membershipRecords(changed changes) (records []ledger.Record) {
	for _, id := range slices.Sorted(maps.Keys(changed)) {
		record := ledger.Record{Key: string(kbin.AppendVarintString([]byte(membershipPrefix), id))}
		g := s.groups[id]
		if g != nil && !g.isBare() {
			value := newValue()
			g.layout(value)
			record.Value = value.out
		}
		records = append(records, record)
		for _, memberID := range slices.Sorted(maps.Keys(changed[id])) {
			entry := ledger.Record{Key: record.Key + memberID}
			if g != nil && g.members[memberID] != nil {
				value := newValue()
				g.members[memberID].layout(value, g)
				entry.Value = value.out
			}
			records = append(records, entry)
		}
	}
	return records
}
