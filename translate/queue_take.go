package translate

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/nativewire"
)

// maxTakeBytes bounds the batches of one share fetch. It is well below what a response
// may hold, so that they mostly fit when they have been decompressed.
const maxTakeBytes = 4 << 20

// acquisition is what one share fetch has locked, as far as it has not been sent on.
type acquisition struct {
	partitions  []*acquired
	lockedUntil time.Time
	// staleAt is when too little of the lock is left for a client to renew it.
	staleAt time.Time
}

func (s *Session) takeJobs(req *nativewire.TakeJobs) (nativewire.Response, error) {
	if err := checkWorker(req.Group, req.MemberID); err != nil {
		return nil, err
	}
	partitions, names, err := partitionsOf(req.From)
	if err != nil {
		return nil, err
	}
	s.workAs(req.Group, req.MemberID)
	unsent := &s.share.unsent
	if len(unsent.partitions) > 0 && time.Now().After(unsent.staleAt) {
		s.releaseUnsent()
	}
	resp := &nativewire.JobsTaken{}
	if len(unsent.partitions) == 0 {
		resp.Partitions, err = s.acquire(req, partitions, names)
		if err != nil {
			return nil, err
		}
	}
	if len(unsent.partitions) > 0 && req.MaxJobs > 0 {
		err = s.sendAcquired(resp)
	}
	resp.LockMs = millisUntil(unsent.lockedUntil)
	return resp, err
}

func millisUntil(t time.Time) uint32 {
	return uint32(min(max(time.Until(t).Milliseconds(), 0), math.MaxInt32))
}

// partitionsOf lists an assignment's partitions, and the names of its topics.
func partitionsOf(assigned []nativewire.Assignment) ([]queuePartition, map[nativewire.TopicID]string, error) {
	var partitions []queuePartition
	var named []nativewire.TopicPartition
	names := map[nativewire.TopicID]string{}
	for _, a := range assigned {
		if _, twice := names[a.TopicID]; twice {
			return nil, nil, fail(nativewire.CodeInvalidRequest, "the id of topic '%.249s' is named twice", a.Topic)
		}
		names[a.TopicID] = a.Topic
		for _, p := range a.Partitions {
			partitions = append(partitions, queuePartition{a.TopicID, clamp32(p)})
			named = append(named, nativewire.TopicPartition{Topic: a.Topic, Partition: p})
		}
	}
	return partitions, names, checkPartitions(named)
}

// acquire makes a share fetch and leaves what it locked in the session. It returns the partitions that failed.
func (s *Session) acquire(req *nativewire.TakeJobs, partitions []queuePartition, names map[nativewire.TopicID]string) ([]nativewire.PartitionJobs, error) {
	jobs := int32(min(req.MaxJobs, nativewire.MaxJobs))
	fetch := &kmsg.ShareFetchRequest{MaxRecords: jobs, BatchSize: jobs, ShareAcquireMode: recordLimit}
	if jobs > 0 {
		fetch.MaxWaitMillis, fetch.MinBytes = clamp32(req.MaxWaitMs), 1
		fetch.MaxBytes = int32(max(min(s.t.room(maxTakeBytes), s.readLimit), 1))
	}
	fetched, err := s.shareFetch(fetch, partitions)
	if s.sessionLost(err) {
		fetched, err = s.shareFetch(fetch, partitions)
	}
	if err != nil {
		return nil, err
	}
	now, lock := time.Now(), time.Duration(fetched.AcquisitionLockTimeoutMillis)*time.Millisecond
	got := acquisition{lockedUntil: now.Add(lock), staleAt: now.Add(lock / 2)}
	var failed []nativewire.PartitionJobs
	for _, t := range fetched.Topics {
		for _, p := range t.Partitions {
			name := names[t.TopicID]
			err := fetched.explain(partitionError(p.ErrorCode, p.ErrorMessage, name, p.Partition))
			if err != nil {
				failed = append(failed, nativewire.PartitionJobs{Topic: name, TopicID: t.TopicID, Partition: uint32(p.Partition), Error: nativewire.Some(err.Error())})
			}
			if len(p.AcquiredRecords) > 0 {
				got.partitions = append(got.partitions, newAcquired(queuePartition{t.TopicID, p.Partition}, name, p.Records, p.AcquiredRecords))
			}
		}
	}
	s.share.unsent = got
	return failed, nil
}

// sendAcquired moves as many jobs into resp as fit. The others wait for the next
// TakeJobs, because releasing them would use up deliveries that nobody has had.
func (s *Session) sendAcquired(resp *nativewire.JobsTaken) error {
	if err := s.takeSlot(); err != nil {
		return fail(nativewire.CodeUnavailable, "%v", err)
	}
	room := budget{bytes: min(s.t.room(maxReadBytes), s.readLimit), items: maxReadItems}
	unsent := &s.share.unsent
	var notJobs []acknowledgement
	for len(unsent.partitions) > 0 && !room.full {
		a := unsent.partitions[0]
		p := nativewire.PartitionJobs{Topic: a.name, TopicID: a.topic, Partition: uint32(a.partition)}
		var err error
		p.Jobs, err = a.unpack(&room, s.records)
		if err != nil {
			p.Error = nativewire.Some(fail(nativewire.CodeInvalidRecord, "partition %d of topic '%s': %v", a.partition, a.name, err).Error())
		}
		if len(p.Jobs) > 0 || err != nil {
			resp.Partitions = append(resp.Partitions, p)
		}
		notJobs, a.notJobs = append(notJobs, a.notJobs...), nil
		if len(a.ranges) == 0 {
			unsent.partitions[0], unsent.partitions = nil, unsent.partitions[1:]
		}
	}
	if len(notJobs) > 0 {
		s.releaseFetched() // Other readers need not wait for the sync.
		s.acknowledgeQuietly(notJobs)
	}
	return nil
}

func (s *Session) releaseUnsent() {
	var releases []acknowledgement
	for _, a := range s.share.unsent.partitions {
		a.passTo(math.MaxInt64, ackRelease)
		releases = append(releases, a.notJobs...)
	}
	s.share.unsent = acquisition{}
	s.acknowledgeQuietly(releases)
}
