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
	"github.com/sluice/sluice/engine/api"
)

// metadataWithIDs is the first version of Metadata whose reply has the topics' ids.
const metadataWithIDs = 10

const (
	// maxNames bounds one generation of the cache.
	maxNames      = 100_000
	lookupTimeout = 10 * time.Second
)

// TopicNames remembers the names of topic ids. An id never changes its name, so
// no entry goes stale. Clients get their ids from Metadata responses, and the
// guard learns them there too.
type TopicNames struct {
	engine engine.Engine

	mu sync.RWMutex
	// When recent is full it replaces older, so that what was just learnt stays.
	recent, older map[api.TopicID]string
}

// Name returns the name of a topic that a client has been let through to. It does not block.
func (n *TopicNames) Name(id api.TopicID) (string, bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	name, ok := n.recent[id]
	if !ok {
		name, ok = n.older[id]
	}
	return name, ok
}

func (n *TopicNames) learn(topics []kmsg.MetadataResponseTopic) {
	for _, t := range topics {
		if t.Topic == nil || *t.Topic == "" || t.TopicID == (api.TopicID{}) || len(t.Partitions) == 0 {
			continue // A refusal may repeat a pair that the client made up.
		}
		if _, known := n.Name(t.TopicID); !known {
			n.mu.Lock()
			if n.recent == nil || len(n.recent) >= maxNames {
				n.recent, n.older = map[api.TopicID]string{}, n.recent
			}
			n.recent[t.TopicID] = strings.Clone(*t.Topic)
			n.mu.Unlock()
		}
	}
}

// collectUnknown returns a visitor that lists the ids whose names are not known.
func (n *TopicNames) collectUnknown(ids *[]api.TopicID) api.Visitor {
	return func(name api.Name) {
		if name.ID == (api.TopicID{}) {
			return
		}
		if _, known := n.Name(name.ID); !known {
			*ids = append(*ids, name.ID)
		}
	}
}

// lookUp asks the engine. The ids that it does not know stay unknown.
func (n *TopicNames) lookUp(ids []api.TopicID) error {
	metadataByID := api.FirstVersionByID(kmsg.Metadata)
	version := min(n.engine.Versions().APIs[kmsg.Metadata].Max, metadataByID)
	if len(ids) == 0 || version < metadataWithIDs {
		return nil
	}
	req := &kmsg.MetadataRequest{Version: version}
	if version == metadataByID { // Otherwise all topics have to be listed.
		slices.SortFunc(ids, func(a, b api.TopicID) int { return slices.Compare(a[:], b[:]) })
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
