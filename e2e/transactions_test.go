package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func TestTransactionVersionIsFinalizedAtTwo(t *testing.T) {
	t.Parallel()
	resp := askOnce[*kmsg.ApiVersionsResponse](t, startWithTopic(t), &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "test", ClientSoftwareVersion: "1"})
	if resp.FinalizedFeaturesEpoch < 0 || !slices.ContainsFunc(resp.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel == 2
	}) {
		t.Fatalf("the features at epoch %d are %+v", resp.FinalizedFeaturesEpoch, resp.FinalizedFeatures)
	}
}

func TestV1WritesOnlyToPartitionsAddedFirst(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	x := newTransactor(t, s, flowV1, "x")
	answers := x.add(3, 0, 9)
	wantCode(t, answers[0].ErrorCode, kerr.OperationNotAttempted)
	wantCode(t, answers[1].ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, x.produce(0, "stray").ErrorCode, kerr.InvalidTxnState)
	x.write(1, "a")
	wantCode(t, x.produce(0, "stray").ErrorCode, kerr.InvalidTxnState)
	wantCode(t, x.finish(true), nil)
	wantCode(t, x.produce(1, "late").ErrorCode, kerr.InvalidTxnState)
	wantCommittedLog(t, s, 0, "")
	wantCommittedLog(t, s, 1, "0:a 1:COMMIT")
}

func TestV2KeepsDelayedRequestsOutOfTheNextTransaction(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	x := newTransactor(t, s, flowV2, "x")
	wantCode(t, x.finish(false), nil) // It is empty.
	x.write(0, "a")
	delayed := *x
	wantCode(t, x.finish(true), nil)
	if x.epoch != 2 {
		t.Fatalf("two transactions led to epoch %d", x.epoch)
	}
	x.write(0, "b")
	wantCode(t, delayed.produce(0, "delayed").ErrorCode, kerr.InvalidProducerEpoch)
	wantCode(t, delayed.produce(1, "delayed").ErrorCode, kerr.InvalidProducerEpoch)
	wantCode(t, delayed.finish(true), kerr.ProducerFenced)
	wantCommittedLog(t, s, 0, "0:a 1:COMMIT")
	wantCommittedLog(t, s, 1, "")
}

// TestEveryTransactionStateSurvivesAKill also repeats each EndTxn, with both verdicts.
func TestEveryTransactionStateSurvivesAKill(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f flow) {
		s := startWithTopic(t)
		x := newTransactor(t, s, f, "x")
		crash := func(state string) {
			t.Helper()
			s.Crash(t)
			if x.state() != state {
				t.Fatalf("the state is %s, want %s", x.state(), state)
			}
		}
		crash("Empty")
		log, offset := "", int64(-1)
		for i, commit := range []bool{true, false} {
			first := x.write(0, "a")
			crash("Ongoing")
			x.sequences[0]--
			if again := x.write(0, "a"); again != first {
				t.Fatalf("a repeated batch got offset %d after %d", again, first)
			}
			x.write(1, "a")
			x.commitOffset(int64(10 + i))
			crash("Ongoing")
			wantCommittedLog(t, s, 0, log)
			wantOffset(t, s, offset, kerr.UnstableOffsetCommit)

			repeat, opposite := *x, *x
			wantCode(t, x.finish(commit), nil)
			if commit {
				crash("CompleteCommit")
				log, offset = "0:a 1:COMMIT", 10
			} else {
				crash("CompleteAbort")
				log += " 2:a 3:ABORT"
			}
			wantCode(t, opposite.finish(!commit), kerr.InvalidTxnState)
			wantCode(t, repeat.finish(commit), nil)
			if repeat.epoch != x.epoch {
				t.Fatalf("a repeated EndTxn gave epoch %d after %d", repeat.epoch, x.epoch)
			}
			wantCommittedLog(t, s, 0, log)
			wantCommittedLog(t, s, 1, log)
			wantOffset(t, s, offset, nil)
		}
		if aborted := fetchIsolated(t, s, 1, 0, true).AbortedTransactions; len(aborted) != 1 || aborted[0].FirstOffset != 2 {
			t.Fatalf("the aborted transactions are %+v", aborted)
		}
	})
}

func TestInitProducerIDAbortsAndFences(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f flow) {
		s := startWithTopic(t)
		zombie := newTransactor(t, s, f, "x")
		zombie.write(0, "a")
		zombie.commitOffset(5)
		successor := *zombie
		wantCode(t, successor.initialize(time.Minute), kerr.ConcurrentTransactions)
		s.Crash(t)
		wantCode(t, successor.initialize(time.Minute), nil)
		wantCommittedLog(t, s, 0, "0:a 1:ABORT")
		wantOffset(t, s, -1, nil)

		wantCode(t, zombie.produce(0, "b").ErrorCode, kerr.InvalidProducerEpoch)
		wantCode(t, zombie.finish(true), kerr.ProducerFenced)
		for version, want := range map[int16]error{1: kerr.InvalidProducerEpoch, 2: kerr.ProducerFenced} {
			zombie.end = version
			wantCode(t, zombie.finish(true), want)
			wantCode(t, zombie.add(version, 0)[0].ErrorCode, want)
			wantCode(t, zombie.addOffsets(version), want)
			wantCode(t, askOnce[*kmsg.InitProducerIDResponse](t, s, &kmsg.InitProducerIDRequest{
				Version: version + 2, TransactionalID: &zombie.id, TransactionTimeoutMillis: 1000, ProducerID: zombie.producerID, ProducerEpoch: zombie.epoch,
			}).ErrorCode, want)
		}
	})
}

func TestReadCommittedStopsAtTheOldestOpenTransactionAndListsAbortedOnes(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	x, y, z := newTransactor(t, s, flowV2, "x"), newTransactor(t, s, flowV1, "y"), newTransactor(t, s, flowV2, "z")
	x.write(0, "x")
	y.write(0, "y")
	wantCode(t, y.finish(false), nil)
	wantCommittedLog(t, s, 0, "")
	x.write(0, "x")
	z.write(0, "z")
	wantCode(t, x.finish(false), nil)
	wantCommittedLog(t, s, 0, "0:x 1:y 2:ABORT 3:x")

	type aborted = kmsg.FetchResponseTopicPartitionAbortedTransaction
	both := []aborted{{ProducerID: x.producerID, FirstOffset: 0}, {ProducerID: y.producerID, FirstOffset: 1}}
	for offset, want := range map[int64][]aborted{0: both, 2: both, 3: both[:1]} {
		if got := fetchIsolated(t, s, 0, offset, true); fmt.Sprint(got.AbortedTransactions) != fmt.Sprint(want) || got.LastStableOffset != 4 {
			t.Errorf("from offset %d: %v aborted and stable up to %d, want %v and 4", offset, got.AbortedTransactions, got.LastStableOffset, want)
		}
	}
	if got := fetchIsolated(t, s, 0, 0, false); got.AbortedTransactions != nil || got.HighWatermark != 6 {
		t.Errorf("read_uncommitted lists %v as aborted, and ends at %d", got.AbortedTransactions, got.HighWatermark)
	}
}

func TestOverdueTransactionIsAbortedAfterAKill(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	x := newTransactor(t, s, flowV2, "x")
	wantCode(t, x.initialize(15*time.Minute+time.Millisecond), kerr.InvalidTransactionTimeout)
	wantCode(t, x.initialize(time.Second), nil)
	x.write(0, "a")
	s.Crash(t)
	harness.Eventually(t, "the abort", func() bool { return x.state() == "CompleteAbort" })
	wantCommittedLog(t, s, 0, "0:a 1:ABORT")
	wantCode(t, x.produce(0, "b").ErrorCode, kerr.InvalidProducerEpoch)
	wantCode(t, x.finish(true), kerr.InvalidTxnState)
}

func TestTransactionOutlivesTheDeletionOfItsTopic(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	x := newTransactor(t, s, flowV2, "x")
	x.write(0, "a")
	x.commitOffset(1)
	if _, err := kadm.NewClient(s.Kafka(t)).DeleteTopic(harness.Context(t), "t"); err != nil {
		t.Fatal(err)
	}
	wantCode(t, x.finish(true), nil)
	s.Crash(t)
	s.CreateTopic(t, "t", 1)
	wantCommittedLog(t, s, 0, "")
	wantOffset(t, s, -1, nil)
}

func TestOperatorFindsAndAbortsAHangingTransaction(t *testing.T) {
	t.Parallel()
	s, ctx := startWithTopic(t), harness.Context(t)
	x, admin := newTransactor(t, s, flowV2, "x"), kadm.NewClient(s.Kafka(t))
	newTransactor(t, s, flowV2, "idle")
	x.write(0, "a")
	topics := kadm.TopicsSet{"t": {0: {}}}

	described, err := admin.DescribeProducers(ctx, topics)
	producers := described.SortedProducers()
	if err != nil || len(producers) != 1 || producers[0].CurrentTxnStartOffset != 0 {
		t.Fatalf("the producers are %+v; error %v", producers, err)
	}
	found := producers[0]
	listed, err := admin.ListTransactions(ctx, []int64{found.ProducerID}, []string{"Ongoing"})
	if err != nil || !slices.Equal(listed.TransactionalIDs(), []string{"x"}) {
		t.Fatalf("listed %+v; error %v", listed, err)
	}
	states, err := admin.DescribeTransactions(ctx, "x")
	if err != nil || !states["x"].Topics.Lookup("t", 0) {
		t.Fatalf("described %+v; error %v", states, err)
	}
	written, err := admin.WriteTxnMarkers(ctx, kadm.TxnMarkers{
		ProducerID: found.ProducerID, ProducerEpoch: found.ProducerEpoch, CoordinatorEpoch: found.CoordinatorEpoch, Topics: topics,
	})
	if answers := written.SortedPartitions(); err != nil || len(answers) != 1 || answers[0].Err != nil {
		t.Fatalf("wrote %+v; error %v", answers, err)
	}
	s.Crash(t)
	wantCommittedLog(t, s, 0, "0:a 1:ABORT")
}

func TestTransactionalIDsAreLimitedAndExpire(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: "[limits]\nmax_transactional_ids = 1\n"})
	x := newTransactor(t, s, flowV2, "x")
	y := transactor{t: t, s: s, id: "y"}
	wantCode(t, y.initialize(time.Minute), kerr.PolicyViolation)
	s.Options.Config += "[transactions]\nid_expiry = \"1s\"\n"
	s.Crash(t)
	harness.Eventually(t, "room for another id", func() bool { return y.initialize(time.Minute) == 0 })
	wantCode(t, x.finish(false), kerr.InvalidProducerIDMapping)
	if y.producerID == x.producerID {
		t.Fatalf("producer id %d was given out twice", y.producerID)
	}
}
