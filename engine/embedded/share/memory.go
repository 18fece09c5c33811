package share

import (
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/limit"
)

// Estimates of what things take in memory, in bytes, with the ledger's copy. A group's name is counted besides.
const (
	partitionCost        = 512 + freeSlots*slotCost
	slotCost             = 64
	sessionCost          = 512
	sessionPartitionCost = 128
	nameCopies           = 3
)

const (
	// freeSlots are paid for with a partition, so that delivery goes on when memory is short.
	freeSlots = 8
	// maxSlots bounds a window, which a large batch can take past the group's limit on locks.
	maxSlots = 32 << 10
	// acquisitionsInLimit is how many of the largest acquisitions the memory limit holds.
	acquisitionsInLimit = 64
)

// memory counts what the state of share groups takes.
type memory struct {
	limit *limit.Limit
	max   int64

	mu     sync.Mutex
	used   int64
	shares limit.Shares
}

func (m *memory) inUse() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

// add counts bytes against a holder, or gives them back, whatever the limit.
func (m *memory) add(h limit.Holder, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used += int64(bytes)
	m.shares.Add(h, int64(bytes))
}

// check says why a holder may not take so many more bytes.
func (m *memory) check(h limit.Holder, group string, bytes int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.used+int64(bytes) > m.max {
		m.limit.Refused("group", fmt.Sprintf("%.255s", group))
		return engine.Errorf(kerr.PolicyViolation, "share groups fill this server's %d bytes for them (limits.share_memory)", m.max)
	}
	if err := m.shares.Check(m.limit, h, int64(bytes), m.max-m.used); err != nil {
		return engine.Errorf(kerr.PolicyViolation, "%v", err)
	}
	return nil
}

// roomLocked is how many offsets may enter the window. Short of the memory
// for a full one, it takes a few records at a time.
func (p *Partition) roomLocked() int {
	room := int(min(int64(maxSlots-len(p.slots)), p.c.memory.max/acquisitionsInLimit/slotCost))
	if p.c.memory.check(p.holder, p.key.Group, room*slotCost) != nil {
		return freeSlots - len(p.slots)
	}
	return room
}

// chargeLocked brings the count of the window's memory up to date.
func (p *Partition) chargeLocked() {
	slots := max(len(p.slots)-freeSlots, 0)
	if slots != p.charged {
		p.c.memory.add(p.holder, (slots-p.charged)*slotCost)
		p.charged = slots
	}
}

func (k Key) cost() int { return partitionCost + nameCopies*len(k.Group) }
