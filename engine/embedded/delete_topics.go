package embedded

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/engine/embedded/share"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store"
)

// deletion is one distinct topic of a DeleteTopics request, as it was named.
type deletion struct {
	name    string
	hasName bool
	id      store.TopicID
}

func (c *call) deleteTopics(req *kmsg.DeleteTopicsRequest) (*kmsg.DeleteTopicsResponse, error) {
	var wanted []deletion
	for _, name := range req.TopicNames {
		wanted = append(wanted, deletion{name: name, hasName: true})
	}
	for _, t := range req.Topics {
		wanted = append(wanted, deletion{id: t.TopicID})
		if t.Topic != nil {
			wanted[len(wanted)-1] = deletion{*t.Topic, true, t.TopicID}
		}
	}
	mentions := map[deletion]int{}
	for _, d := range wanted {
		mentions[d]++
	}

	c.adminMu.Lock()
	defer c.adminMu.Unlock()
	// A topic given once by id and once by name gets one refusal.
	wanted = slices.DeleteFunc(distinct(wanted), func(d deletion) bool {
		t := c.catalog.identified(d.id)
		return t != nil && !d.hasName && mentions[d] == 1 && mentions[deletion{name: t.Name, hasName: true}] > 0
	})
	resp := kmsg.NewPtrDeleteTopicsResponse()
	resp.Topics = make([]kmsg.DeleteTopicsResponseTopic, len(wanted))
	var commits sync.WaitGroup
	for i, d := range wanted {
		answer := &resp.Topics[i]
		answer.TopicID = d.id
		if d.hasName {
			answer.Topic = &d.name
		}
		t, err := c.findDeleted(d, mentions)
		if t != nil {
			answer.Topic, answer.TopicID = &t.Name, t.ID
		}
		answer.ErrorCode, answer.ErrorMessage = codeOf(err), messageOf(err)
		if err == nil {
			commits.Add(1)
			c.deleteTopic(t, func(err error) {
				answer.ErrorCode, answer.ErrorMessage = codeOf(err), messageOf(err)
				commits.Done()
			})
		}
	}
	commits.Wait()
	c.groups.TopicsChanged()
	var shared []*share.Partition
	for _, answer := range resp.Topics {
		if answer.ErrorCode == 0 {
			shared = append(shared, c.shares.OfTopic(answer.TopicID)...)
		}
	}
	c.dropShares(shared)
	return resp, nil
}

func (e *Engine) findDeleted(d deletion, mentions map[deletion]int) (*topic, error) {
	if d.hasName == (d.id != store.TopicID{}) {
		return nil, engine.Errorf(kerr.InvalidRequest, "give either a topic's name or its id")
	}
	if mentions[d] > 1 {
		return nil, errRepeatedTopic
	}
	t, missing := e.catalog.named(d.name), kerr.UnknownTopicOrPartition
	if !d.hasName {
		t, missing = e.catalog.identified(d.id), kerr.UnknownTopicID
	}
	switch {
	case t == nil:
		return nil, missing
	case mentions[deletion{name: t.Name, hasName: true}] > 0 && mentions[deletion{id: t.ID}] > 0:
		return t, engine.Errorf(kerr.InvalidRequest, "the request gives both this topic's name and its id")
	}
	return t, nil
}

// deleteTopic drops a topic and its committed offsets in one commit.
func (e *Engine) deleteTopic(t *topic, done func(error)) {
	e.groups.TopicDeleted(t.ID, func(records []ledger.Record, offsetsDone func(error)) {
		records = append(records, e.topicHolders.records(t.Name, limit.Holder{})...)
		e.submitForCoordinator(&store.Change{DeleteTopics: []store.TopicID{t.ID}, Records: records, Done: func(err error) {
			if err == nil {
				e.catalog.set(t.ID, nil)
				e.topicHolders.set(t.Name, limit.Holder{}, 0)
			}
			offsetsDone(err)
			if e.groups.HasOffsetsOf(t.ID) {
				e.offsetsTopics.current.Clear()
			}
			done(err)
		}})
	})
}
