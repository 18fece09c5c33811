package client

import (
	"fmt"

	"github.com/sluice/sluice/nativewire"
)

// PartitionForKey returns the partition that Kafka's Java client, and a producer with
// no Partitioner, choose for a key. partitions must be at least 1.
func PartitionForKey(key []byte, partitions uint32) uint32 {
	return nativewire.PartitionForKey(key, partitions)
}

// askPartitioner sets m's partition. It releases mu while the user's code runs.
func (p *Producer) askPartitioner(m *Message, partitions uint32) (err error) {
	p.mu.Unlock()
	defer p.mu.Lock()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: the Partitioner panicked on a message for topic %s: %v", ErrInvalid, m.Topic, cause)
		}
	}()
	m.Partition = new(p.config.Partitioner(*m, partitions))
	return nil
}
