package group

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/limit"
)

// withScript runs a test against a stable classic group g and a KIP-848 group h.
func withScript(t *testing.T, test func(*testing.T, *script)) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		for _, line := range []string{"topic t=2", "join a v=3", "sync a assign=(a:t0)", "commit a offsets=(t0:1)", "consumer-join b group=h"} {
			s.runLine(line)
		}
		test(t, s)
	})
}

// ask sends a request that needs no other member, and lands what it writes.
func (s *script) ask(req kmsg.Request) kmsg.Response {
	req.SetVersion(req.MaxVersion())
	answer := make(chan kmsg.Response)
	go func() { answer <- must(s.Handle(context.Background(), Client{ID: "client"}, req)) }()
	s.drain()
	return <-answer
}

func TestDamagedRecordsRefuseTheStart(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		for _, key := range slices.Sorted(maps.Keys(s.disk.table)) {
			value := s.disk.table[key]
			damaged := [][]byte{append(slices.Clone(value), 0), append([]byte{formatVersion + 1}, value[1:]...)}
			for n := range value {
				damaged = append(damaged, value[:n])
			}
			for _, s.disk.table[key] = range damaged {
				if _, err := Open(s.options()); err == nil || !strings.Contains(err.Error(), keyPrefix) {
					t.Fatalf("with %q as %q: got %v, want an error that names the entry", key, s.disk.table[key], err)
				}
			}
			s.disk.table[key] = value
		}
	})
}

func TestOpenRefusesBadSettings(t *testing.T) {
	config := testConfig()
	config.ConsumerHeartbeatInterval = config.ConsumerSessionTimeout
	if _, err := Open(Options{Config: config}); err == nil || !strings.Contains(err.Error(), "heartbeat interval is 45s") {
		t.Fatalf("got %v", err)
	}
}

func TestCancelledJoinStillCountsAndKeepsNothingOfItsFrame(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		metadata := []byte("mine")
		_, err := s.Handle(ctx, Client{ID: "gone"}, &kmsg.JoinGroupRequest{
			Group: "g", SessionTimeoutMillis: 10_000, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: metadata}},
		})
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		clear(metadata)
		if out := s.runLine("join a"); !strings.Contains(out, `gone"mine"`) {
			t.Fatalf("the leader got %s", out)
		}
	})
}

func TestNoJoinWaitsAfterClose(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.Close()
		if out := s.runLine("join c v=3"); !strings.Contains(out, "NOT_COORDINATOR") {
			t.Fatalf("got %s", out)
		}
	})
}

// A caller in this process can give a name that would corrupt what Kafka clients are sent.
func TestOverlongNamesAreNotKept(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.inProcess = true
		long, before := strings.Repeat("x", maxString+1), s.machine.used
		for _, line := range []string{
			"join c group=" + long, "join c instance=" + long, "join c group=new type=" + long, "join c group=new protocols=" + long,
			"consumer-join c group=" + long, "consumer-join c group=h id=" + long, "consumer-join c group=h topics=" + long,
			"commit offsets=(t0:1) group=" + long,
		} {
			if out := s.runLine(line); !strings.Contains(out, "INVALID_") || s.machine.used != before {
				t.Errorf("%.40s: got %.80s", line, out)
			}
		}
		if out := s.runLine("join c group=new instance=" + long[1:]); !strings.Contains(out, "joined") || len(s.clients["c"].ids[0]) != maxString {
			t.Errorf("with the longest instance id: got %.80s", out)
		}
	})
}

func TestRepeatingAGroupDoesNotMultiplyTheAnswer(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		s.runLine("commit a offsets=(t0:1) metadata=" + strings.Repeat("m", 4000))
		const times = 10_000
		classic := s.ask(&kmsg.DescribeGroupsRequest{Groups: slices.Repeat([]string{"g"}, times)}).(*kmsg.DescribeGroupsResponse).Groups
		consumer := s.ask(&kmsg.ConsumerGroupDescribeRequest{Groups: slices.Repeat([]string{"h"}, times)}).(*kmsg.ConsumerGroupDescribeResponse).Groups
		fetched := s.ask(&kmsg.OffsetFetchRequest{Groups: slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "g"}}, times)}).(*kmsg.OffsetFetchResponse).Groups
		first := []int16{classic[0].ErrorCode, consumer[0].ErrorCode, fetched[0].ErrorCode}
		last := []int16{classic[times-1].ErrorCode, consumer[times-1].ErrorCode, fetched[times-1].ErrorCode}
		if !slices.Equal(first, []int16{0, 0, 0}) || !slices.Equal(last, slices.Repeat([]int16{kerr.InvalidRequest.Code}, 3)) {
			t.Fatalf("the first answers have codes %v, and the last %v", first, last)
		}
	})
}

func TestEveryRequestIsRefusedWhileItsGroupIsUnstored(t *testing.T) {
	for _, request := range []string{
		"join a", "sync a", "heartbeat a", "leave a", "consumer-heartbeat a epoch=1", "commit a offsets=(t0:2)", "txn-commit a offsets=(t0:2)",
		"fetch", "fetch v=7", "fetch v=1 partitions=(t0)", "delete-offsets", "list", "describe", "consumer-describe", "delete",
	} {
		withScript(t, func(t *testing.T, s *script) {
			s.runLine("hold")
			s.runLine("leave a")
			if out := s.runLine(request); !strings.HasPrefix(out, "commits in flight") {
				t.Fatalf("%s was answered early: %s", request, out)
			}
			if out := s.runLine("fail") + s.runLine("resume"); strings.Count(out, "COORDINATOR_NOT_AVAILABLE") != 2 {
				t.Fatalf("%s: got %s", request, out)
			}
		})
	}
}

func TestTryCommitNeverWaitsAndAnswersOnceStored(t *testing.T) {
	withScript(t, func(t *testing.T, s *script) {
		req := &kmsg.OffsetCommitRequest{Version: 8, Group: "alone", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 7}}},
		}}
		var answers []*kmsg.OffsetCommitResponse
		try := func() bool {
			return s.TryCommit(limit.Holder{}, req, func(resp kmsg.Response) { answers = append(answers, resp.(*kmsg.OffsetCommitResponse)) })
		}
		s.mu.Lock()
		startedWhileBusy := try()
		s.mu.Unlock()
		if started := try(); startedWhileBusy || !started || len(answers) > 0 {
			t.Fatalf("started while busy: %v; when free: %v; answers before the commit: %d", startedWhileBusy, started, len(answers))
		}
		s.drain()
		if len(answers) != 1 || answers[0].Topics[0].Partitions[0].ErrorCode != 0 {
			t.Fatalf("got %+v", answers)
		}
	})
}
