package translate

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// timeoutMillis is given to the requests that let a cluster wait for replicas.
const timeoutMillis = 20_000

// usable lists the versions that requests are written for. The transactional
// ones stop short of KIP-890's second flow, which changes the epoch at every
// commit: the native replies have no way to report that.
var usable = map[kmsg.Key]kafkawire.Range{
	kmsg.Produce:                 {Min: 3, Max: 9},
	kmsg.Fetch:                   {Min: 4, Max: 12},
	kmsg.ListOffsets:             {Min: 2, Max: 7},
	kmsg.Metadata:                {Min: 4, Max: 12},
	kmsg.CreateTopics:            {Min: 5, Max: 7},
	kmsg.DeleteTopics:            {Min: 1, Max: 5},
	kmsg.CreatePartitions:        {Min: 0, Max: 3},
	kmsg.DeleteRecords:           {Min: 0, Max: 2},
	kmsg.DescribeConfigs:         {Min: 1, Max: 4},
	kmsg.IncrementalAlterConfigs: {Min: 0, Max: 1},
	kmsg.OffsetCommit:            {Min: 5, Max: 9},
	kmsg.OffsetFetch:             {Min: 7, Max: 7},
	kmsg.OffsetDelete:            {Min: 0, Max: 0},
	kmsg.ListGroups:              {Min: 0, Max: 4},
	kmsg.DeleteGroups:            {Min: 0, Max: 2},
	kmsg.ConsumerGroupHeartbeat:  {Min: 1, Max: 1},
	kmsg.InitProducerID:          {Min: 3, Max: 4},
	kmsg.DescribeProducers:       {Min: 0, Max: 0},
	kmsg.AddPartitionsToTxn:      {Min: 0, Max: 3},
	kmsg.AddOffsetsToTxn:         {Min: 0, Max: 3},
	kmsg.TxnOffsetCommit:         {Min: 3, Max: 3},
	kmsg.EndTxn:                  {Min: 0, Max: 3},
}

// The first versions that name a topic by its id.
const (
	fetchByID  = 13
	commitByID = 10
)

// caller makes Kafka requests on one engine session.
type caller struct {
	t        *Translator
	ctx      context.Context
	session  engine.Session
	clientID string
	// reserved is set while the requests carry a transactional id of ours.
	reserved bool
	loan     loan
	broken   atomic.Pointer[error]
}

// Err returns nil while the engine session is usable. Otherwise the connection
// is to be closed, once the responses already given have been sent.
func (c *caller) Err() error {
	if err := c.broken.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *caller) serves(key kmsg.Key, version int16) bool {
	return c.t.options.Engine.Versions().Serves(key, version)
}

// setVersion picks the highest usable version, unless req already has one.
func (c *caller) setVersion(req kmsg.Request) error {
	key, version := kmsg.Key(req.Key()), req.GetVersion()
	served, ok := c.t.options.Engine.Versions().APIs[key]
	if version == 0 {
		version = max(min(usable[key].Max, served.Max), usable[key].Min)
	}
	if !ok || !served.Contains(version) {
		return fail(nativewire.CodeUnsupported, "this needs Kafka's %s request at version %d, which the engine does not serve", key.Name(), version)
	}
	req.SetVersion(version)
	return nil
}

// received notes a result's demand to close, and fails if it has no response.
func (c *caller) received(r engine.Result) error {
	if err := r.Err; err != nil {
		c.broken.Store(&err)
	}
	if r.Response == nil {
		return fail(nativewire.CodeUnavailable, "%v", r.Err)
	}
	return nil
}

// once makes a request and waits. It needs the engine session to itself.
func (c *caller) once(req *engine.Request) (engine.Result, error) {
	if err := c.Err(); err != nil {
		return engine.Result{}, fail(nativewire.CodeUnavailable, "%v", err)
	}
	done := make(chan engine.Result, 1)
	req.Done = func(r engine.Result) { done <- r }
	defer context.AfterFunc(c.ctx, c.session.Close)()
	c.session.Submit(req)
	r := <-done
	return r, c.received(r)
}

// call makes a request, again and again while check finds a passing state in
// the response. It returns the last response and what check made of it.
func call[R kmsg.Response](c *caller, req kmsg.Request, check func(R) error) (resp R, err error) {
	if err := c.setVersion(req); err != nil {
		return resp, err
	}
	err = c.retry(passing, func() error {
		r, err := c.once(&engine.Request{Body: req, ClientID: c.clientID, Reserved: c.reserved})
		if err != nil {
			return err
		}
		resp = r.Response.(R)
		return check(resp)
	})
	return resp, err
}

// retry repeats attempt, for a bounded time, while again accepts its error.
func (c *caller) retry(again func(error) bool, attempt func() error) error {
	deadline := time.Now().Add(c.t.options.RetryFor)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := attempt()
		if err == nil || !again(err) || c.Err() != nil || time.Now().After(deadline) || !sleep(c.ctx, pause) {
			return err
		}
	}
}

// passing reports whether err is a state that an engine leaves by itself.
func passing(err error) bool {
	return is(err, kerr.LeaderNotAvailable, kerr.NotLeaderForPartition, kerr.OffsetNotAvailable, kerr.NotController,
		kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator,
		kerr.ConcurrentTransactions, kerr.UnstableOffsetCommit)
}

// byTopic groups items by topic, in order of first appearance.
func byTopic[T any](items []T, topic func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		i, ok := index[topic(item)]
		if !ok {
			i, index[topic(item)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func partitionTopic(p nativewire.TopicPartition) string { return p.Topic }
func positionTopic(p nativewire.Position) string        { return p.Topic }

func isReserved(name string) bool { return strings.HasPrefix(name, engine.ReservedPrefix) }
