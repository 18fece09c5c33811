package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

type topicID = [16]byte

// The first versions that name topics by id.
const (
	produceByID     = 13
	fetchByID       = 13
	offsetsByID     = 10
	txnOffsetsByID  = 6
	metadataByID    = 12
	metadataWithIDs = 10
)

const (
	// maxNames bounds one generation of the cache.
	maxNames      = 100_000
	lookupTimeout = 10 * time.Second
)

// topicNames remembers the names of topic ids. An id never changes its name, so
// no entry goes stale. Clients get their ids from Metadata responses, and the
// guard learns them there too.
type topicNames struct {
	engine engine.Engine

	mu sync.RWMutex
	// When recent is full it replaces older, so that what was just learnt stays.
	recent, older map[topicID]string
}

func (n *topicNames) get(id topicID) (string, bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	name, ok := n.recent[id]
	if !ok {
		name, ok = n.older[id]
	}
	return name, ok
}

func (n *topicNames) learn(topics []kmsg.MetadataResponseTopic) {
	for _, t := range topics {
		if t.Topic == nil || *t.Topic == "" || t.TopicID == (topicID{}) || len(t.Partitions) == 0 {
			continue // A refusal may repeat a pair that the client made up.
		}
		if _, known := n.get(t.TopicID); !known {
			n.mu.Lock()
			if n.recent == nil || len(n.recent) >= maxNames {
				n.recent, n.older = map[topicID]string{}, n.recent
			}
			n.recent[t.TopicID] = strings.Clone(*t.Topic)
			n.mu.Unlock()
		}
	}
}

// note adds id to missing unless its name is known.
func (n *topicNames) note(missing []topicID, id topicID) []topicID {
	if _, known := n.get(id); known || id == (topicID{}) {
		return missing
	}
	return append(missing, id)
}

// missingFrom returns the ids in req whose names are not known.
func (n *topicNames) missingFrom(req kmsg.Request) (missing []topicID) {
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		for i := range req.Topics {
			missing = n.note(missing, req.Topics[i].TopicID)
		}
	case *kmsg.FetchRequest:
		for i := range req.Topics {
			missing = n.note(missing, req.Topics[i].TopicID)
		}
	case *kmsg.OffsetCommitRequest:
		for _, t := range req.Topics {
			missing = n.note(missing, t.TopicID)
		}
	case *kmsg.TxnOffsetCommitRequest:
		for _, t := range req.Topics {
			missing = n.note(missing, t.TopicID)
		}
	case *kmsg.OffsetFetchRequest:
		for _, g := range req.Groups {
			for _, t := range g.Topics {
				missing = n.note(missing, t.TopicID)
			}
		}
	case *kmsg.DeleteTopicsRequest:
		for _, t := range req.Topics {
			missing = n.note(missing, t.TopicID)
		}
	}
	return missing
}

// lookUp asks the engine. The ids that it does not know stay unknown.
func (n *topicNames) lookUp(ids []topicID) error {
	version := min(n.engine.Versions().APIs[kmsg.Metadata].Max, metadataByID)
	if len(ids) == 0 || version < metadataWithIDs {
		return nil
	}
	req := &kmsg.MetadataRequest{Version: version}
	if version == metadataByID { // Otherwise all topics have to be listed.
		slices.SortFunc(ids, func(a, b topicID) int { return slices.Compare(a[:], b[:]) })
		for _, id := range slices.Compact(ids) {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{TopicID: id})
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	session := n.engine.Open(engine.Peer{Own: true})
	defer session.Close()
	r, err := engine.Call(ctx, session, "sluice-guard", req)
	if err != nil {
		return fmt.Errorf("find the names of topic ids: %w", err)
	}
	n.learn(r.Response.(*kmsg.MetadataResponse).Topics)
	return nil
}
