package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A route is trusted for routeLifetime, or until a broker contradicts it, but
	// for minRouteLifetime whatever happens.
	routeLifetime    = 5 * time.Minute
	minRouteLifetime = 25 * time.Millisecond
	// namesLifetime is how long a new topic can escape regex subscriptions.
	namesLifetime = 5 * time.Second
)

// topicKey is a topic as a request names it: by one field or the other.
type topicKey struct {
	name string
	id   [16]byte
}

type partitionKey struct {
	topicKey
	partition int32
}

type leader struct{ id, epoch int32 }

// topicRoute says who leads a topic's partitions. Only stale ever changes.
type topicRoute struct {
	topicKey
	leaders []leader
	loaded  time.Time
	stale   bool
}

// routes holds each known topic under its name, and under its id.
type routes struct {
	mu      sync.RWMutex
	topics  map[topicKey]*topicRoute
	sweptAt time.Time

	namesMu sync.Mutex
	names   []string
	namesAt time.Time
}

// destination is where a part of a request goes, or else the error that it gets.
type destination struct {
	broker *broker
	code   int16
}

// noLeader makes a client ask for metadata and try again.
var noLeader = destination{code: kerr.NotLeaderForPartition.Code}

// misrouted reports whether a broker's error casts doubt on the route to it.
func misrouted(code int16) bool {
	switch code {
	case kerr.NotLeaderForPartition.Code, kerr.LeaderNotAvailable.Code, kerr.ReplicaNotAvailable.Code, kerr.KafkaStorageError.Code,
		kerr.FencedLeaderEpoch.Code, kerr.UnknownLeaderEpoch.Code,
		kerr.UnknownTopicOrPartition.Code, kerr.UnknownTopicID.Code, kerr.InconsistentTopicID.Code:
		return true
	}
	return false
}

func (r *routes) markStale(key topicKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.topics[key]; t != nil {
		t.stale = true
	}
}

// find returns what is known of a topic, and whether that can be trusted.
func (r *routes) find(key topicKey) (t *topicRoute, trusted bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	t = r.topics[key]
	return t, t != nil && (!t.stale || time.Since(t.loaded) < minRouteLifetime)
}

func (r *routes) forgetLocked(key topicKey) {
	if t := r.topics[key]; t != nil {
		delete(r.topics, topicKey{name: t.name})
		delete(r.topics, topicKey{id: t.id})
	}
}

func (r *routes) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.sweptAt) > routeLifetime/5 {
		r.sweptAt = time.Now()
		maps.DeleteFunc(r.topics, func(_ topicKey, t *topicRoute) bool { return time.Since(t.loaded) > routeLifetime })
	}
}

// learn takes in a response. Leader epochs keep a broker that is behind from
// undoing a move.
func (r *routes) learn(resp *kmsg.MetadataResponse) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range resp.Topics {
		name, id := topicKey{name: deref(t.Topic)}, topicKey{id: t.TopicID}
		old := r.topics[name]
		r.forgetLocked(name)
		r.forgetLocked(id)
		if t.ErrorCode != 0 {
			continue
		}
		route := &topicRoute{topicKey: topicKey{name.name, id.id}, loaded: time.Now(), leaders: slices.Repeat([]leader{{-1, -1}}, len(t.Partitions))}
		for _, p := range t.Partitions {
			i := int(p.Partition)
			if i < 0 || i >= len(route.leaders) {
				continue
			}
			route.leaders[i] = leader{p.Leader, p.LeaderEpoch}
			if id != (topicKey{}) && old != nil && old.id == route.id && i < len(old.leaders) && old.leaders[i].epoch > p.LeaderEpoch {
				route.leaders[i] = old.leaders[i]
			}
		}
		r.topics[name] = route
		if id != (topicKey{}) {
			r.topics[id] = route
		}
	}
}

func deref(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// metadata asks any broker for topics, or for all if that is nil.
func (e *Engine) metadata(ctx context.Context, topics []kmsg.MetadataRequestTopic) (resp *kmsg.MetadataResponse, err error) {
	err = firstThatWorks(ctx, e.brokers.live(), always, func(b *broker) error {
		resp, err = b.metadata(ctx, topics)
		return err
	})
	if err == nil {
		e.learnBrokers(resp)
		e.routes.learn(resp)
	}
	return resp, err
}

// router answers for the topics of one request.
type router struct {
	engine *Engine
	// refusals holds the errors of the topics that were asked for in vain.
	refusals map[topicKey]int16
}

// route asks the cluster about those of the topics that are not known well enough.
func route[T, P any](ctx context.Context, e *Engine, topics []T, open opener[T, P]) router {
	r := router{engine: e}
	var wanted []kmsg.MetadataRequestTopic
	for i := range topics {
		key, _ := open(&topics[i])
		if _, trusted := e.routes.find(key); trusted || r.refusals[key] != 0 {
			continue
		}
		if r.refusals == nil {
			r.refusals = map[topicKey]int16{}
		}
		r.refusals[key] = noLeader.code
		switch {
		case key.id != [16]byte{}:
			wanted = append(wanted, kmsg.MetadataRequestTopic{TopicID: key.id})
		case key.name != "":
			wanted = append(wanted, kmsg.MetadataRequestTopic{Topic: &key.name})
		default:
			r.refusals[key] = kerr.UnknownTopicOrPartition.Code
		}
	}
	if len(wanted) == 0 {
		return r
	}
	resp, err := e.metadata(ctx, wanted)
	if err != nil {
		return r
	}
	for _, t := range resp.Topics {
		if t.ErrorCode == kerr.InvalidTopicException.Code {
			t.ErrorCode = kerr.UnknownTopicOrPartition.Code
		}
		if t.ErrorCode != 0 {
			r.refusals[topicKey{name: deref(t.Topic)}], r.refusals[topicKey{id: t.TopicID}] = t.ErrorCode, t.ErrorCode
		}
	}
	return r
}

func (r router) leaderOf(key topicKey, partition int32) destination {
	routes := &r.engine.routes
	t, _ := routes.find(key)
	if t == nil {
		if code := r.refusals[key]; code != 0 {
			return destination{code: code}
		}
		return noLeader
	}
	if partition < 0 || int(partition) >= len(t.leaders) {
		routes.markStale(key)
		return destination{code: kerr.UnknownTopicOrPartition.Code}
	}
	if b := r.engine.brokers.find(t.leaders[partition].id); b != nil {
		return destination{broker: b}
	}
	routes.markStale(key)
	return noLeader
}

// leaderByID is leaderOf for a request that has no names, and so no topic without an id.
func (r router) leaderByID(key topicKey, partition int32) destination {
	if key == (topicKey{}) {
		return destination{code: kerr.UnknownTopicID.Code}
	}
	return r.leaderOf(key, partition)
}

// topicNames lists the cluster's topics, sorted. Callers do not modify the list.
func (e *Engine) topicNames(ctx context.Context) ([]string, error) {
	r := &e.routes
	r.namesMu.Lock()
	defer r.namesMu.Unlock()
	if time.Since(r.namesAt) > namesLifetime {
		resp, err := e.metadata(ctx, nil)
		if err != nil {
			return nil, err
		}
		r.names, r.namesAt = nil, time.Now()
		for _, t := range resp.Topics {
			r.names = append(r.names, deref(t.Topic))
		}
		slices.Sort(r.names)
	}
	return r.names, nil
}

func (r *routes) namesChanged() {
	r.namesMu.Lock()
	defer r.namesMu.Unlock()
	r.namesAt = time.Time{}
}
