package state

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

const (
	clientID      = "sluice-state"
	timeoutMillis = 10_000
)

// newest holds the last version that each request is written for. These name
// the topic, and keep to the first transaction flow.
var newest = map[kmsg.Key]int16{
	kmsg.Metadata: 9, kmsg.CreateTopics: 7, kmsg.ListOffsets: 7, kmsg.Fetch: 12,
	kmsg.InitProducerID: 4, kmsg.AddPartitionsToTxn: 3, kmsg.Produce: 9, kmsg.EndTxn: 3,
}

var (
	errSession = errors.New("the engine ended the session")
	errLeftOut = errors.New("the reply leaves out the topic")
)

// link is an engine session that is opened again when it breaks. It makes one
// request at a time.
type link struct {
	engine  engine.Engine
	session engine.Session
}

func (l *link) close() {
	if l.session != nil {
		l.session.Close()
		l.session = nil
	}
}

func (l *link) once(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	key := kmsg.Key(req.Key())
	served, ok := l.engine.Versions().APIs[key]
	if req.SetVersion(min(newest[key], served.Max)); !ok || !served.Contains(req.GetVersion()) {
		return nil, fmt.Errorf("%w: it serves no usable version of %s", errSession, key.Name())
	}
	if l.session == nil {
		l.session = l.engine.Open(engine.Peer{Own: true})
	}
	r, err := engine.Call(ctx, l.session, clientID, req)
	if err != nil || r.Err != nil {
		l.close()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSession, err)
	}
	return r.Response, nil
}

// ask repeats a request while it, or what check makes of its response, fails for
// a reason that may pass.
func ask[R kmsg.Response](ctx context.Context, l *link, req kmsg.Request, check func(R) error) error {
	var last error
	for attempt := 0; ; attempt++ {
		resp, err := l.once(ctx, req)
		if err == nil {
			if err = check(resp.(R)); err == nil {
				return nil
			}
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !passing(err) || !pause(ctx, attempt) {
			return fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), last)
		}
	}
}

func passing(err error) bool {
	return engine.Passing(err) || errors.Is(err, errSession)
}

// pause waits longer with each attempt, and at random so that two writers fall
// out of step. It reports false if ctx ended first.
func pause(ctx context.Context, attempt int) bool {
	longest := 2 * time.Millisecond << min(attempt, 7)
	select {
	case <-time.After(longest/4 + rand.N(longest)):
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *link) topicExists(ctx context.Context) (exists bool, err error) {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(Topic)}}}
	err = ask(ctx, l, req, func(resp *kmsg.MetadataResponse) error {
		if len(resp.Topics) != 1 {
			return errLeftOut
		}
		if exists = resp.Topics[0].ErrorCode != kerr.UnknownTopicOrPartition.Code; !exists {
			return nil
		}
		return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	})
	return exists, err
}

// topicConfigs are those that must not follow the engine's defaults. Deletions
// are kept for a year, so that a gateway that was cut off cannot miss one.
var topicConfigs = []kmsg.CreateTopicsRequestTopicConfig{
	{Name: "cleanup.policy", Value: new("compact")},
	{Name: "delete.retention.ms", Value: new("31536000000")},
	{Name: "segment.bytes", Value: new("16777216")},
	{Name: "max.message.bytes", Value: new("8388608")},
	{Name: "compression.type", Value: new("producer")},
	{Name: "unclean.leader.election.enable", Value: new("false")},
}

func (s *Store) create(ctx context.Context) (err error) {
	if !s.exists {
		// An account may have the right to use the topic, and none to create it.
		s.exists, err = s.link.topicExists(ctx)
	}
	if s.exists || err != nil {
		return err
	}
	req := &kmsg.CreateTopicsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: Topic, NumPartitions: 1, ReplicationFactor: -1, Configs: topicConfigs,
	}}}
	err = ask(ctx, &s.link, req, func(resp *kmsg.CreateTopicsResponse) error {
		if len(resp.Topics) != 1 {
			return errLeftOut
		}
		t := resp.Topics[0]
		if t.ErrorCode == kerr.TopicAlreadyExists.Code {
			return nil
		}
		return engine.Explained(t.ErrorCode, t.ErrorMessage)
	})
	s.exists = err == nil
	return err
}
