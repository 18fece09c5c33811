package faults

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// wire is a connection under the scene's client id, on which nothing is retried.
type wire struct {
	scene
	net.Conn
}

func (s scene) dial() wire {
	conn := must(net.Dial("tcp", s.server.Addr))
	s.Cleanup(func() { conn.Close() })
	s.check(conn.SetDeadline(time.Now().Add(harness.Patience)))
	return wire{s, conn}
}

func (s scene) dialNative() wire {
	w := s.dial()
	w.native(&nativewire.Hello{Version: nativewire.Version, ClientID: s.name})
	return w
}

func (w wire) send(requests ...kmsg.Request) {
	var frames []byte
	for _, req := range requests {
		frames = append(frames, kmsg.NewRequestFormatter(kmsg.FormatterClientID(w.name)).AppendRequest(nil, req, 1)...)
	}
	must(w.Write(frames))
}

// frame returns nil if the server has closed the connection.
func (w wire) frame() []byte {
	var size uint32
	err := binary.Read(w, binary.BigEndian, &size)
	if errors.Is(err, io.EOF) {
		return nil
	}
	w.check(err)
	frame := make([]byte, size)
	must(io.ReadFull(w, frame))
	return frame
}

func (w wire) reply(req kmsg.Request) kmsg.Response {
	resp, headerBytes := req.ResponseKind(), 4
	if req.IsFlexible() {
		headerBytes++
	}
	w.check(resp.ReadFrom(w.frame()[headerBytes:]))
	return resp
}

func (w wire) kafka(req kmsg.Request) kmsg.Response {
	w.send(req)
	return w.reply(req)
}

// native pipelines the requests. A response is nil if the connection was closed in its place.
func (w wire) native(requests ...nativewire.Request) (responses []nativewire.Response) {
	var frames []byte
	for _, req := range requests {
		frames = nativewire.AppendRequest(frames, req)
	}
	must(w.Write(frames))
	responses = make([]nativewire.Response, len(requests))
	for i := range requests {
		if frame := w.frame(); frame != nil {
			responses[i] = must(nativewire.DecodeResponse(frame))
		}
	}
	return responses
}

func produce(producer kafkawire.Producer, value string, topics ...string) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 30_000}
	for _, topic := range topics {
		batch := kafkawire.BuildBatch(nil, producer, kafkawire.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)})
		req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}})
	}
	return req
}

func (s scene) plain(value string) *kmsg.ProduceRequest {
	return produce(kafkawire.NoProducer, value, s.name)
}

func (s scene) batch(value string, resend bool) *nativewire.PublishBatch {
	return &nativewire.PublishBatch{Topic: s.name, Durability: nativewire.Sync, Resend: resend, Records: []nativewire.NewRecord{{Value: []byte(value)}}}
}

func (s scene) refusesFirstBatch(start int32) {
	w := s.dial()
	id := w.kafka(&kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1}).(*kmsg.InitProducerIDResponse).ProducerID
	s.add(fault.Fault{Request: "Produce", Error: "NOT_LEADER_OR_FOLLOWER", Times: 1})
	first, second := produce(kafkawire.Producer{ID: id, BaseSequence: start}, "0", s.name), produce(kafkawire.Producer{ID: id, BaseSequence: start + 1}, "1", s.name)
	w.send(first, second, first, second)
	for _, want := range []string{"[6]", "[45]", "[]", "[]"} {
		equal(s, "codes", apitest.Codes(w.reply(first)), want)
	}
	equal(s, "the topic", s.stored(), counting(2))
}

// The fake cluster, unlike Kafka, has an unknown producer start at 0.
func TestAForgottenProducersBatchIsNotOvertaken(t *testing.T) {
	t.Parallel()
	newScene(t, harness.Start(t, harness.Options{Env: []string{allow}}), "forgotten").refusesFirstBatch(7)
}

func TestDelayedWritesHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Start(t, harness.Options{Env: []string{allow, "SLUICE_LIMITS_REQUEST_MEMORY=1MiB"}}), "flood")
	large := strings.Repeat("x", 900_000)
	id := s.add(fault.Fault{Request: "Produce", Delay: time.Hour})
	for hits := range 2 { // Each needs the memory that the one before it holds.
		s.dial().send(s.plain(large))
		s.awaitHits(id, hits+1)
	}
	other := s.server.Kafka(s, kgo.ProducerBatchCompression(kgo.NoCompression()))
	s.check(other.ProduceSync(harness.Context(s), &kgo.Record{Topic: s.name, Value: []byte(large)}).FirstErr())
}

func TestKafkaRequests(t *testing.T) {
	onBothEngines(t, map[string]func(scene){
		"an error spares other topics": func(s scene) {
			other := s.name + "-other"
			s.server.CreateTopic(s, other, 1)
			s.add(fault.Fault{Topic: s.name, Error: "19"})
			ids := must(kadm.NewClient(s.manager).ListTopics(harness.Context(s), s.name, other))
			byID := produce(kafkawire.NoProducer, "x", s.name, other)
			byID.Version, byID.Topics[0].TopicID, byID.Topics[1].TopicID = 13, ids[s.name].ID, ids[other].ID
			w := s.dial()
			for _, req := range []kmsg.Request{produce(kafkawire.NoProducer, "x", s.name, other), byID} {
				equal(s, "codes", apitest.Codes(w.kafka(req)), "[19]")
			}
			equal(s, "records", []int64{s.end(s.name), s.end(other)}, "[0 2]")
		},
		"metadata lists the broker": func(s scene) {
			id := s.add(fault.Fault{Request: "Metadata", Topic: s.name, Error: "LEADER_NOT_AVAILABLE"})
			w, named := s.dial(), []kmsg.MetadataRequestTopic{{Topic: &s.name}}
			for _, req := range []*kmsg.MetadataRequest{{Topics: named}, {Version: 12, Topics: named}, {Version: 1}, {Version: 12}} {
				resp := w.kafka(req).(*kmsg.MetadataResponse)
				equal(s, fmt.Sprint("codes and brokers of ", req), []any{apitest.Codes(resp), len(resp.Brokers)}, "[[5] 1]")
				equal(s, "other topics are listed", len(resp.Topics) > 1 && req.Topics != nil, false)
			}
			w.kafka(&kmsg.MetadataRequest{Version: 12, Topics: named[:0]})
			equal(s, "hits", s.hits(id), 4)
		},
		"a refused first batch is not overtaken": func(s scene) { s.refusesFirstBatch(0) },
		"a delay keeps the order and ends when cleared": func(s scene) {
			id, w := s.add(fault.Fault{Request: "Produce", Delay: time.Hour, Times: 1}), s.dial()
			w.send(s.plain("1"), s.plain("2"))
			s.awaitHits(id, 1)
			s.write("0")
			s.clear(id)
			w.reply(s.plain(""))
			w.reply(s.plain(""))
			equal(s, "the topic", s.stored(), counting(3))
		},
		"a delay ends at shutdown": func(s scene) {
			id := s.add(fault.Fault{Request: "Produce", Delay: time.Hour})
			conn := must(net.Dial("tcp", s.server.Addr)) // It stays open, and the harness checks that the server stops cleanly.
			wire{s, conn}.send(s.plain("x"))
			s.awaitHits(id, 1)
		},
		"what is pipelined behind a closed connection is dropped": func(s scene) {
			for _, f := range []fault.Fault{{Request: "Produce", Disconnect: true}, {LoseReply: true}} {
				id, w := s.add(f), s.dial()
				w.send(s.plain(f.Effect()), s.plain("behind"))
				equal(s, "the reply and the hits", []any{w.frame(), s.hits(id)}, "[[] 1]")
				s.clear(id)
			}
			equal(s, "the topic", s.stored(), "[lose reply]")
		},
		"an error closes a connection that takes no acks": func(s scene) {
			s.add(fault.Fault{Request: "Produce", Error: "6"})
			w, req := s.dial(), s.plain("x")
			req.Acks = 0
			w.send(req)
			equal(s, "the reply and the records", []any{w.frame(), s.end(s.name)}, "[[] 0]")
		},
		"a throttle answers at once and then mutes": func(s scene) {
			id, w := s.add(fault.Fault{Request: "Produce", Throttle: 30 * time.Second, Times: 1}), s.dial()
			equal(s, "the throttle", w.kafka(s.plain("0")).(*kmsg.ProduceResponse).ThrottleMillis, 30_000)
			w.send(s.plain("2"))
			s.write("1")
			s.clear(id)
			equal(s, "the throttle", w.reply(s.plain("")).(*kmsg.ProduceResponse).ThrottleMillis, 0)
			equal(s, "the topic", s.stored(), counting(3))
		},
		"a seed repeats its hits": func(s scene) {
			run := func(seed int64) (hits []bool) {
				id, w := s.add(fault.Fault{Request: "ListGroups", Error: "NOT_COORDINATOR", Probability: 0.5, Seed: seed}), s.dial()
				defer s.clear(id)
				for range 24 {
					hits = append(hits, w.kafka(&kmsg.ListGroupsRequest{}).(*kmsg.ListGroupsResponse).ErrorCode != 0)
				}
				return hits
			}
			first := run(7)
			equal(s, "the second run", run(7), first)
			equal(s, "hits, misses, and another seed's likeness", []bool{slices.Contains(first, true), slices.Contains(first, false), slices.Equal(run(8), first)}, "[true true false]")
		},
	})
}

func TestNativeRequests(t *testing.T) {
	onBothEngines(t, map[string]func(scene){
		"each hit is seen": func(s scene) {
			w := s.dialNative()
			w.native(s.batch("0", false)) // From here on, a publish takes the fast path.
			for name, req := range map[string]nativewire.Request{
				"publish":      &nativewire.Publish{Topic: s.name},
				"Produce":      s.batch("x", false),
				"Consume":      &nativewire.Consume{Topic: s.name, MaxMessages: 1},
				"CommitOffset": &nativewire.CommitOffset{ConsumerGroup: s.name, Topic: s.name},
				"ListOffsets":  &nativewire.GetOffsetBounds{Topic: s.name},
			} {
				id := s.add(fault.Fault{Request: name, Topic: s.name, Error: "LEADER_NOT_AVAILABLE"})
				for _, on := range []wire{w, s.dialNative()} {
					refusal, _ := on.native(req)[0].(*nativewire.Error)
					if refusal == nil || !strings.Contains(refusal.Message, "LEADER_NOT_AVAILABLE") {
						s.Fatalf("%s: the error is %v", name, refusal)
					}
				}
				equal(s, name+": hits", s.hits(id), 2)
				s.clear(id)
			}
			equal(s, "the topic", s.stored(), counting(1))
		},
		"errors that the gateway would get past": func(s scene) {
			for failure, req := range map[string]nativewire.Request{
				"OFFSET_OUT_OF_RANGE":     &nativewire.Consume{Topic: s.name, MaxMessages: 1},
				"UNKNOWN_SERVER_ERROR":    &nativewire.ListTopics{},
				"SHARE_SESSION_NOT_FOUND": &nativewire.TakeJobs{Group: s.name, MemberID: "m"},
			} {
				s.add(fault.Fault{Request: nativewire.RequestName(req), Error: failure, Times: 1})
				if got := fmt.Sprint(s.dialNative().native(req)[0]); !strings.Contains(got, failure) {
					s.Fatalf("got %s, want %s", got, failure)
				}
			}
		},
		"a native name hits only that request": func(s scene) {
			listing, writing := s.add(fault.Fault{Request: "ListTopics", Disconnect: true}), s.add(fault.Fault{Request: "Publish", Disconnect: true})
			s.dialNative().native(&nativewire.DescribeTopic{Topic: s.name})
			s.dial().kafka(&kmsg.MetadataRequest{})
			s.dial().kafka(s.plain("x"))
			equal(s, "hits", []int{s.hits(listing), s.hits(writing)}, "[0 0]")
			equal(s, "the response", s.dialNative().native(&nativewire.ListTopics{}), "[<nil>]")
		},
		"a lost reply": func(s scene) {
			s.add(fault.Fault{LoseReply: true})
			equal(s, "the response", s.dialNative().native(s.batch("x", false)), "[<nil>]")
			equal(s, "the topic", s.stored(), "[x]")
		},
		"a throttle holds batches back until the resend": func(s scene) {
			id, w := s.add(fault.Fault{Request: "Produce", Throttle: 30 * time.Second, Times: 1}), s.dialNative()
			responses := w.native(s.batch("0", false), s.batch("1", false))
			equal(s, "the first response", responses[0], &nativewire.Throttled{ThrottleTimeMs: 30_000, QuotaType: "fault", Entity: "fault"})
			s.clear(id)
			for _, resp := range append(responses, w.native(s.batch("2", false))...) {
				if _, ok := resp.(*nativewire.Throttled); !ok {
					s.Fatalf("the response is %#v", resp)
				}
			}
			w.native(s.batch("0", true), s.batch("1", false))
			equal(s, "the topic", s.stored(), counting(2))
		},
	})
}
