package embedded

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/engine/embedded/share"
	"github.com/sluice/sluice/store"
)

// sharePoll is a ShareFetch that waits for records.
type sharePoll struct {
	*call
	req     *kmsg.ShareFetchRequest
	session *share.Session
	config  *settings.Share
	// readable has those of places that records may come from.
	places, readable []*polledPlace
}

// polledPlace is one partition of the session, and what the last try at it gave.
type polledPlace struct {
	share.Place
	state *share.Partition
	share.Delivery
	err error
}

// prepare finds the session's partitions, and starts the group in those that are new to it.
func (s *sharePoll) prepare() error {
	wanted := s.req.MaxRecords != 0 && s.req.MaxBytes > 0
	places := s.session.Places()
	// The session can have far more partitions than the request names.
	if !s.reserve(len(places)*listedPartitionBytes, true) {
		return engine.ErrClosed
	}
	var logs []*store.Log
	for _, place := range places {
		p := &polledPlace{Place: place, err: s.checkShareRead(place), Delivery: share.Delivery{Full: true}}
		if p.err == nil && wanted {
			p.state, p.err = s.enterPartition(*s.req.GroupID, place)
		}
		if p.state != nil {
			logs = append(logs, p.state.Log())
		}
		s.places = append(s.places, p)
	}
	if err := s.awaitDurable(logs...); err != nil {
		return err
	}
	var starting sync.WaitGroup
	for _, p := range s.places {
		if p.state != nil {
			starting.Add(1)
			p.state.Begin(s.config, func(err error) {
				p.err = err
				starting.Done()
			})
		}
	}
	starting.Wait()
	for _, p := range s.places {
		if p.state != nil && p.err == nil {
			s.readable = append(s.readable, p)
		}
	}
	return s.ctx.Err()
}

// run acquires records once there are some, or the request's time is up.
func (s *sharePoll) run() error {
	if err := s.prepare(); err != nil || len(s.readable) == 0 {
		return err
	}
	wake := make(chan struct{}, 1)
	for _, p := range s.readable {
		p.state.Watch(wake)
	}
	defer func() {
		for _, p := range s.readable {
			p.state.Unwatch(wake)
		}
	}()
	wait, began := engine.Millis(s.req.MaxWaitMillis), time.Now()
	deadline := time.NewTimer(wait)
	defer deadline.Stop()
	for expired := wait <= 0; ; {
		var t turn
		if expired || s.hasMinBytes() {
			t = s.takeTurn()
		}
		if s.isAbandoned() {
			s.takeBack()
			return s.ctx.Err()
		}
		var retry <-chan time.Time
		switch inTime := time.Since(began) < max(wait, maxDownloadWait); {
		case t.records > 0 || t.failed:
			return nil
		case t.refused > 0:
			if !s.reserve(s.replyMemory(t.refused), true) {
				return engine.ErrClosed
			}
			continue
		case t.again && inTime:
			continue
		case expired:
			return nil // Unlike a Fetch, it does not outstay its wait for a download: acknowledgements wait behind it.
		case t.downloading:
			retry = time.After(downloadRetry)
		}
		if elapsed := time.Since(began); t.patience > 0 && elapsed+t.patience < wait {
			wait = elapsed + t.patience
			deadline.Reset(t.patience)
		}
		select {
		case <-wake:
		case <-retry:
		case <-deadline.C:
			expired = true
		case <-s.call.session.peer.Gone():
			return nil
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
}

// isAbandoned reports whether the member would never acknowledge what it was given now.
func (s *sharePoll) isAbandoned() bool {
	select {
	case <-s.call.session.peer.Gone():
		return true
	default:
		return s.ctx.Err() != nil || s.session.Ended()
	}
}

// turn sums up one try at every partition.
type turn struct {
	records, bytes, refused    int
	failed, again, downloading bool
	// patience, if set, is the most that the fetch is to wait from now on.
	patience time.Duration
}

// A member's acknowledgements wait behind its fetch. So if a partition is full and waits for that
// very member, as it often does for one that fetches ahead, the whole group would stand still until
// the fetch's time was up. Such a fetch waits only a part of the time for which the member has held
// the record: a quick worker is soon heard again, and a slow one asks less and less often.
const (
	leastPatience    = time.Millisecond
	patienceFraction = 4
)

func (t *turn) holdsUpTheGroup(heldFor time.Duration) {
	patience := max(heldFor/patienceFraction, leastPatience)
	if t.patience == 0 || patience < t.patience {
		t.patience = patience
	}
}

func (s *sharePoll) request(maxBytes int) share.Request {
	return share.Request{
		Worker: s.session.Worker(), Config: s.config, MaxBytes: maxBytes,
		Demand: share.Demand{Records: int(s.req.MaxRecords), Exact: s.req.ShareAcquireMode == recordLimitMode, BatchSize: int(s.req.BatchSize)},
	}
}

func (s *sharePoll) takeTurn() (t turn) {
	limit := min(int(s.req.MaxBytes), maxShareFetchBytes)
	r := s.request(limit)
	r.HasMemory = func(bytes int) bool { return s.reserve(s.replyMemory(t.bytes+bytes), false) }
	for _, p := range s.readable {
		r.Records, r.MaxBytes, r.AtLeastOne = int(s.req.MaxRecords)-t.records, limit-t.bytes, t.bytes == 0
		// The right may have been taken away during the wait.
		p.Delivery, p.err = share.Delivery{}, s.checkShareRead(p.Place)
		if p.err == nil && r.Records > 0 && r.MaxBytes > 0 {
			p.Delivery, p.err = p.state.Deliver(&r)
		}
		if p.Full {
			if heldFor, holds := p.state.OldestHeldBy(&r); holds {
				t.holdsUpTheGroup(heldFor)
			}
		}
		t.records += p.Count
		t.bytes += len(p.Batches)
		t.refused = max(t.refused, p.Refused)
		t.failed = t.failed || p.err != nil
		t.again = t.again || p.Again
		t.downloading = t.downloading || p.Downloading
	}
	return t
}

// replyMemory counts batches twice, as they are read and as they are encoded.
func (s *sharePoll) replyMemory(bytes int) int { return len(s.places)*listedPartitionBytes + 2*bytes }

func (s *sharePoll) hasMinBytes() bool {
	missing := min(int(s.req.MinBytes), int(s.req.MaxBytes), maxShareFetchBytes)
	if missing <= 1 {
		return true
	}
	for _, p := range s.readable {
		r := s.request(missing)
		bytes, err := p.state.Waiting(&r)
		missing -= bytes
		if err != nil || missing <= 0 {
			return true
		}
	}
	return false
}

func (s *sharePoll) takeBack() {
	for _, p := range s.readable {
		p.state.TakeBack(p.Delivery)
		p.Delivery = share.Delivery{}
	}
}
