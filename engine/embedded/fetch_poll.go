package embedded

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/store"
)

const (
	// maxDownloadWait is how long a fetch that has nothing else outstays its wait for evicted batches.
	maxDownloadWait = 15 * time.Second
	// downloadRetry is how often it asks for them again, in case too many downloads were under way.
	downloadRetry = 50 * time.Millisecond
)

// poll reads the partitions until the request is satisfied or its time is up. Evicted batches
// are downloaded meanwhile, so a partition that is far behind does not hold up the others.
func (c *call) poll(req *kmsg.FetchRequest, session *fetchSession) error {
	partitions := session.partitions
	if req.MaxWaitMillis <= 0 || len(partitions) == 0 {
		c.readPartitions(req, partitions)
		if !onlyDownloading(partitions) {
			return nil
		}
	}
	c.session.fetches.watch(session)
	defer c.session.fetches.unwatchUnlessKept(session)
	wait, began := time.Duration(req.MaxWaitMillis)*time.Millisecond, time.Now()
	deadline := time.NewTimer(wait)
	defer deadline.Stop()
	for expired := false; ; {
		ready := c.readPartitions(req, partitions)
		var retry <-chan time.Time
		if onlyDownloading(partitions) && time.Since(began) < max(wait, maxDownloadWait) {
			retry = time.After(downloadRetry)
		} else if ready || expired {
			return nil
		}
		releaseSpans(partitions)
		select {
		case <-session.wake:
		case <-retry:
		case <-deadline.C:
			expired = true
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-c.discarded:
			return errDiscarded
		}
	}
}

// onlyDownloading reports whether all that there is to say is still on its way from the bucket.
func onlyDownloading(partitions []*fetchPartition) (downloading bool) {
	for _, p := range partitions {
		if p.Span != nil || p.err != nil || p.diverged != nil {
			return false
		}
		downloading = downloading || p.Downloading
	}
	return downloading
}

// readPartitions reports whether waiting is over. The first batch found is taken
// whatever its size, so that no record can block its consumer (KIP-74).
func (c *call) readPartitions(req *kmsg.FetchRequest, partitions []*fetchPartition) (ready bool) {
	total, unread, limit := 0, 0, min(int(req.MaxBytes), maxFetchBytes)
	for _, p := range partitions {
		if p.isStillCaughtUp() {
			p.Slice = store.Slice{Bounds: p.caughtUp.bounds}
			continue
		}
		p.Slice, p.diverged = store.Slice{}, p.divergence()
		if p.diverged != nil {
			p.Bounds, p.err = p.log.Bounds()
		} else if p.log != nil {
			p.read(store.Query{
				Offset: p.offset, MaxBytes: max(min(int(p.maxBytes), limit-total), 0),
				AtLeastOne: total == 0, Committed: req.IsolationLevel == 1, SkipEmpty: req.Version == kafkaGoFetch, NoWait: true,
			})
		}
		if p.Span != nil && (!p.Span.IsBridge() || !c.session.bridged) {
			total += p.Span.Len()
		}
		// As in Kafka, the others are still waited for, or a consumer that has lost one topic would spin.
		if p.log == nil && slices.Contains(refusedUnread, codeOf(p.err)) {
			unread++
			continue
		}
		ready = ready || p.err != nil || p.diverged != nil || p.More
	}
	return ready || unread == len(partitions) || total >= min(int(req.MinBytes), limit)
}

func (p *fetchPartition) isStillCaughtUp() bool {
	return p.log != nil && p.log == p.caughtUp.log && p.log.Version() == p.caughtUp.version
}

func (p *fetchPartition) read(q store.Query) {
	version := p.log.Version()
	p.Slice, p.err = p.log.Read(q)
	if p.err == nil && p.offset == p.End {
		p.caughtUp = caughtUp{p.log, version, p.Bounds}
	}
}

func (p *fetchPartition) divergence() *kmsg.FetchResponseTopicPartitionDivergingEpoch {
	if p.log == nil || p.lastFetchedEpoch < 0 {
		return nil
	}
	epoch, end := p.log.EpochEnd(p.lastFetchedEpoch)
	if p.offset <= end {
		return nil
	}
	return &kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: epoch, EndOffset: end}
}
