package embedded

// Dead letters (KIP-1191). As in Kafka, a record whose letter can never be written is
// given up on without one, so that a wrong config does not stop its group.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/engine/embedded/share"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

// deadLetterBytes is how many bytes of letters are gathered for one commit.
const deadLetterBytes = 4 << 20

// deadLetterWarningInterval is the least time between two warnings of letters that wait.
const deadLetterWarningInterval = 10 * time.Second

// UseTenants says how to find the tenant's prefix of a full name, or "" if it is in none.
// Dead letters give names as their tenant sees them. It must be called before any client is served.
func (e *Engine) UseTenants(prefixOf func(full string) string) { e.tenantPrefix = prefixOf }

// LimitDeadLetters has admit asked before letters of that size are written to a topic. While
// it refuses, they wait. It must be called before any client is served.
func (e *Engine) LimitDeadLetters(admit func(topic string, bytes int) error) {
	e.admitDeadLetters = admit
}

// deadLetters is the letters of one commit.
type deadLetters struct {
	*Engine
	key     share.Key
	source  *topic
	target  *topic
	prefix  string
	copies  bool
	letters []kafkawire.Record
	bytes   int
}

// writeDeadLetters is share.Options.Bury.
func (e *Engine) writeDeadLetters(key share.Key, dead []share.DeadRecord) int {
	config := e.shareSettings(key.Group)
	d := &deadLetters{Engine: e, key: key, source: e.catalog.identified(key.Topic), target: e.catalog.named(config.DeadLetterTopic), copies: config.CopyDeadRecords}
	if d.source == nil || config.DeadLetterTopic == "" {
		return len(dead)
	}
	if e.tenantPrefix != nil {
		d.prefix = e.tenantPrefix(key.Group)
	}
	done, err := len(dead), d.checkTarget()
	var change store.Change
	if err == nil {
		done = d.gather(dead)
		if done == 0 {
			return 0
		}
		change.Appends, err = d.batches()
	}
	if err != nil {
		e.opts.Logger.Error("records were given up on without dead letters", "group", key.Group, "topic", d.source.Name, "partition", key.Partition,
			"first_offset", dead[0].Offset, "records", done, "dead_letter_topic", config.DeadLetterTopic, "error", err)
		return done
	}
	if err := d.commit(&change); err != nil {
		d.warn("dead letters could not be written, and will be tried again", "dead_letter_topic", d.target.Name, "error", err)
		return 0
	}
	return done
}

// warn is for letters that wait. Each partition tries once a second, so not every failure is logged.
func (d *deadLetters) warn(message string, details ...any) {
	d.deadLetterWarnings.Do(func() { d.opts.Logger.With("group", d.key.Group).Warn(message, details...) })
}

func (d *deadLetters) commit(change *store.Change) error {
	if d.admitDeadLetters != nil {
		size := 0
		for _, a := range change.Appends {
			size += len(a.Batch)
		}
		if err := d.admitDeadLetters(d.target.Name, size); err != nil {
			return err
		}
	}
	err := d.store.Apply(context.Background(), change)
	for _, a := range change.Appends {
		err = cmp.Or(err, a.Err)
	}
	return err
}

func (d *deadLetters) checkTarget() error {
	switch {
	case d.target == nil:
		return errors.New("the topic does not exist")
	case !strings.HasPrefix(d.target.Name, d.prefix+settings.DeadLetterPrefix):
		return fmt.Errorf("the topic's name does not start with %q", d.prefix+settings.DeadLetterPrefix)
	case !d.target.settings.TakesDeadLetters:
		return errors.New("the topic's errors.deadletterqueue.group.enable is not true")
	case d.target.settings.Validation.On():
		return errors.New("the topic asks for schemas, which dead letters are not checked against")
	}
	return nil
}

func (d *deadLetters) targetLog() *store.Log {
	return d.target.Logs[int(d.key.Partition)%len(d.target.Logs)]
}

// gather makes the letters of the first records, and returns how many it has dealt with.
func (d *deadLetters) gather(dead []share.DeadRecord) (done int) {
	for done < len(dead) && d.bytes < deadLetterBytes {
		b, err := d.batchAt(dead[done].Offset)
		// An absent bucket comes back, and a letter written meanwhile would lack its copy for good.
		if d.copies && codeOf(err) == kerr.KafkaStorageError.Code && !store.IsDamage(err) {
			d.warn("records could not be read for their dead letters, and will be tried again", "topic", d.source.Name, "error", err)
			break
		}
		if b == nil {
			d.add(dead[done], kafkawire.Record{})
			done++
			continue
		}
		inBatch := done
		for inBatch < len(dead) && dead[inBatch].Offset < b.NextOffset() {
			inBatch++
		}
		done += d.gatherFrom(b, dead[done:inBatch])
	}
	return done
}

// batchAt returns the batch that holds an offset, or nil if that has gone or cannot be read.
func (d *deadLetters) batchAt(offset int64) (kafkawire.Batch, error) {
	slice, err := d.source.Logs[d.key.Partition].Read(store.Query{Offset: offset, AtLeastOne: true})
	if slice.Span == nil {
		return nil, err
	}
	defer slice.Span.Release()
	data, err := slice.Span.Bytes()
	if b := kafkawire.Batch(data); err == nil && b.BaseOffset() <= offset {
		return b, nil
	}
	return nil, err
}

// gatherFrom is gather for records of one batch. A transaction's marker is no record, and gets no letter.
func (d *deadLetters) gatherFrom(b kafkawire.Batch, dead []share.DeadRecord) (done int) {
	if b.Control() {
		return len(dead)
	}
	if d.copies {
		d.codecSlots <- struct{}{}
		defer func() { <-d.codecSlots }()
		// A batch that is too large to decompress at once gives letters without copies.
		_ = b.Scan(d.opts.wholeBytes(), func(r kafkawire.Record) bool {
			for ; done < len(dead) && dead[done].Offset <= r.Offset; done++ {
				if dead[done].Offset == r.Offset {
					d.add(dead[done], kafkawire.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
				} else {
					d.add(dead[done], kafkawire.Record{})
				}
			}
			return done < len(dead) && d.bytes < deadLetterBytes
		})
	}
	for ; done < len(dead) && d.bytes < deadLetterBytes; done++ {
		d.add(dead[done], kafkawire.Record{})
	}
	return done
}

// add makes one letter. It leaves the key and value out if they would make it too large.
func (d *deadLetters) add(dead share.DeadRecord, letter kafkawire.Record) {
	// Programs that read dead letters match on these two texts, which are Kafka's.
	cause := "Offset delivery count exceeded the threshold."
	if dead.Rejected {
		cause = "Offset rejected by client."
	}
	for _, h := range [...][2]string{
		{"topic", strings.TrimPrefix(d.source.Name, d.prefix)},
		{"partition", strconv.Itoa(int(d.key.Partition))},
		{"offset", strconv.FormatInt(dead.Offset, 10)},
		{"group", strings.TrimPrefix(d.key.Group, d.prefix)},
		{"delivery.count", strconv.Itoa(int(dead.Deliveries))},
		{"message", cause},
	} {
		letter.Headers = append(letter.Headers, kafkawire.RecordHeader{Key: "__dlq.errors." + h[0], Value: []byte(h[1])})
	}
	letter.Timestamp = time.Now().UnixMilli()
	if kafkawire.BatchSize(letter) > d.batchLimit() {
		letter.Key, letter.Value = nil, nil
	}
	d.letters = append(d.letters, letter)
	d.bytes += kafkawire.BatchSize(letter)
}

func (d *deadLetters) batchLimit() int {
	s := &d.target.settings
	return int(min(int64(s.MaxMessageBytes), s.SegmentBytes, int64(d.opts.wholeBytes())))
}

// batches packs the letters, and checks them as a client's would be.
func (d *deadLetters) batches() (appends []store.Append, err error) {
	for rest := d.letters; len(rest) > 0; {
		count, size := 1, kafkawire.BatchSize(rest[0])
		for ; count < len(rest); count++ {
			size += kafkawire.BatchSize(rest[count])
			if size > d.batchLimit() {
				break
			}
		}
		b := kafkawire.BuildBatch(nil, kafkawire.NoProducer, rest[:count]...)
		if b, err = d.prepareWhole(&d.target.settings, b, time.Now().UnixMilli()); err != nil {
			return nil, err
		}
		appends = append(appends, store.Append{Log: d.targetLog(), Batch: b})
		rest = rest[count:]
	}
	return appends, nil
}
