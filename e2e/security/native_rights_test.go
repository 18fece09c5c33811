package security

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	nw "github.com/sluice/sluice/nativewire"
)

// fixture has a topic and a group with a stored offset, all under one name, which
// is also that of the user and of a transactional id.
type fixture struct {
	name string
	conn *harness.Conn
}

func (f fixture) partitions() []nw.TopicPartition { return []nw.TopicPartition{{Topic: f.name}} }

func (f fixture) topicID() nw.TopicID {
	return harness.Native[*nw.TopicDescribed](f.conn, &nw.DescribeTopic{Topic: f.name}).TopicID
}

// baseProducer makes a producer of the base protocol, in a transaction if need be.
func (f fixture) baseProducer(begin, enrol bool) (id uint64, epoch uint16) {
	p := harness.Native[*nw.ProducerIDInitialized](f.conn, &nw.InitProducerID{})
	if begin {
		harness.Native[*nw.TransactionStarted](f.conn, &nw.BeginTransaction{TxnID: "x", ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch})
	}
	if enrol {
		harness.Native[*nw.PartitionsAddedToTxn](f.conn, &nw.AddPartitionsToTxn{TxnID: "x", ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Partitions: f.partitions()})
	}
	return p.ProducerID, p.ProducerEpoch
}

func (f fixture) transaction(enrol bool) nw.Transaction {
	p := harness.Native[*nw.ProducerIDInitialized](f.conn, &nw.InitProducer{TransactionalID: nw.Some(f.name), TimeoutMs: 600_000})
	txn := nw.Transaction{TransactionalID: f.name, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch}
	if enrol {
		harness.Native[*nw.Ok](f.conn, &nw.EnrolPartitions{Transaction: txn, Partitions: f.partitions()})
	}
	return txn
}

type nativeRow struct {
	// needs has no names: each right is to the fixture's resource.
	needs []grant
	// request runs while the user has every right.
	request func(fixture) nw.Request
	// listing marks a request that is answered without the name, in place of a refusal.
	listing bool
	// owned marks a request that only the user who made the producer may send.
	owned bool
}

func needs(request func(fixture) nw.Request, grants ...grant) nativeRow {
	return nativeRow{needs: grants, request: request}
}

func lists(req nw.Request, g grant) nativeRow {
	return nativeRow{needs: []grant{g}, request: func(fixture) nw.Request { return req }, listing: true}
}

func owned(request func(id uint64, epoch uint16) nw.Request, begun bool) nativeRow {
	return nativeRow{owned: true, request: func(f fixture) nw.Request { return request(f.baseProducer(begun, begun)) }}
}

// beforeLogin lists the requests that an unauthenticated client may send.
var beforeLogin = []string{"Authenticate", "SaslAuthenticate", "ScramClientFirst", "ScramClientFinal", "Ping", "Hello"}

var nativeRows = map[string]nativeRow{
	"Publish": needs(func(f fixture) nw.Request { return &nw.Publish{Topic: f.name} }, onTopic(write, "")),
	"PublishBatch": needs(func(f fixture) nw.Request {
		return &nw.PublishBatch{Topic: f.name, Durability: nw.Sync, Records: []nw.NewRecord{{}}}
	}, onTopic(write, "")),
	"PublishCompressed": needs(func(f fixture) nw.Request {
		batch, _ := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{}).Recompress(kafkawire.Gzip, 100) // A failure shows in the answer.
		return &nw.PublishCompressed{Topic: f.name, Durability: nw.Sync, Codec: uint32(kafkawire.Gzip), Count: 1, Records: batch[kafkawire.BatchHeaderBytes:]}
	}, onTopic(write, "")),
	"Consume": needs(func(f fixture) nw.Request { return &nw.Consume{Topic: f.name, MaxMessages: 1} }, onTopic(read, "")),
	"Read":    needs(func(f fixture) nw.Request { return &nw.Read{Positions: []nw.Position{{Topic: f.name}}} }, onTopic(read, "")),

	"CreateTopic": needs(func(f fixture) nw.Request {
		harness.Native[*nw.TopicDeleted](f.conn, &nw.DeleteTopic{Name: f.name})
		return &nw.CreateTopic{Name: f.name}
	}, onTopic(create, "")),
	"DeleteTopic":        needs(func(f fixture) nw.Request { return &nw.DeleteTopic{Name: f.name} }, onTopic(remove, "")),
	"ListTopics":         lists(&nw.ListTopics{}, onTopic(describe, "")),
	"GetClusterMetadata": lists(&nw.GetClusterMetadata{}, onTopic(describe, "")),
	"GetMetadata":        needs(func(f fixture) nw.Request { return &nw.GetMetadata{Topic: f.name} }, onTopic(describe, "")),
	"DescribeTopic":      needs(func(f fixture) nw.Request { return &nw.DescribeTopic{Topic: f.name} }, onTopic(describe, "")),
	"CreatePartitions":   needs(func(f fixture) nw.Request { return &nw.CreatePartitions{Topic: f.name, NewPartitionCount: 2} }, onTopic(alter, "")),
	"DeleteRecords": needs(func(f fixture) nw.Request {
		return &nw.DeleteRecords{Topic: f.name, PartitionOffsets: []nw.PartitionOffset{{}}}
	}, onTopic(remove, "")),
	"AlterTopicConfig": needs(func(f fixture) nw.Request {
		return &nw.AlterTopicConfig{Topic: f.name, Configs: []nw.TopicConfigEntry{{Key: "retention.ms"}}}
	}, onTopic(alterConfigs, "")),
	"DescribeTopicConfigs":  needs(func(f fixture) nw.Request { return &nw.DescribeTopicConfigs{Topics: []string{f.name}} }, onTopic(describeConfigs, "")),
	"GetOffsetBounds":       needs(func(f fixture) nw.Request { return &nw.GetOffsetBounds{Topic: f.name} }, onTopic(describe, "")),
	"GetOffsetForTimestamp": needs(func(f fixture) nw.Request { return &nw.GetOffsetForTimestamp{Topic: f.name} }, onTopic(describe, "")),

	"CommitOffset": needs(func(f fixture) nw.Request { return &nw.CommitOffset{ConsumerGroup: f.name, Topic: f.name} }, onGroup(read, ""), onTopic(read, "")),
	"StoreOffsets": needs(func(f fixture) nw.Request {
		return &nw.StoreOffsets{Group: f.name, Positions: []nw.Position{{Topic: f.name}}}
	}, onGroup(read, ""), onTopic(read, "")),
	"GetOffset": needs(func(f fixture) nw.Request { return &nw.GetOffset{ConsumerGroup: f.name, Topic: f.name} }, onGroup(describe, ""), onTopic(describe, "")),
	"FetchOffsets": needs(func(f fixture) nw.Request {
		return &nw.FetchOffsets{Group: nw.Some(f.name), Partitions: f.partitions()}
	}, onGroup(describe, ""), onTopic(describe, "")),
	"DeleteOffset":  needs(func(f fixture) nw.Request { return &nw.DeleteOffset{Group: f.name, Topic: f.name} }, onGroup(remove, ""), onTopic(read, "")),
	"ListGroups":    lists(&nw.ListGroups{}, onGroup(describe, "")),
	"DescribeGroup": needs(func(f fixture) nw.Request { return &nw.DescribeGroup{ConsumerGroup: f.name} }, onGroup(describe, "")),
	"DeleteGroup":   needs(func(f fixture) nw.Request { return &nw.DeleteGroup{ConsumerGroup: f.name} }, onGroup(remove, "")),
	"GroupHeartbeat": needs(func(f fixture) nw.Request {
		return &nw.GroupHeartbeat{Group: f.name, Member: nw.Member{MemberID: "m"}, RebalanceTimeoutMs: 1000, Topics: []string{f.name}}
	}, onGroup(read, ""), onTopic(describe, "")),
	"AlterGroupConfig": needs(func(f fixture) nw.Request {
		return &nw.AlterGroupConfig{Group: f.name, Configs: []nw.TopicConfigEntry{{Key: "share.auto.offset.reset"}}}
	}, onGroup(alterConfigs, "")),

	"QueueHeartbeat": needs(func(f fixture) nw.Request {
		harness.Native[*nw.GroupDeleted](f.conn, &nw.DeleteGroup{ConsumerGroup: f.name}) // It is not a share group.
		return &nw.QueueHeartbeat{Group: f.name, Member: nw.Member{MemberID: "m"}, Topics: []string{f.name}}
	}, onGroup(read, ""), onTopic(describe, "")),
	"TakeJobs": needs(func(f fixture) nw.Request {
		return &nw.TakeJobs{Group: f.name, MemberID: "m", MaxJobs: 1, From: []nw.Assignment{{Topic: f.name, TopicID: f.topicID(), Partitions: []uint32{0}}}}
	}, onGroup(read, ""), onTopic(read, "")),
	"SettleJobs": needs(func(f fixture) nw.Request {
		return &nw.SettleJobs{Group: f.name, MemberID: "m", Verdicts: []nw.Verdict{{Job: nw.Position{Topic: f.name, TopicID: f.topicID()}, Action: nw.Finish}}}
	}, onGroup(read, ""), onTopic(read, "")),

	"InitProducer": needs(func(f fixture) nw.Request { return &nw.InitProducer{TransactionalID: nw.Some(f.name), TimeoutMs: 1000} }, onTxn(write, "")),
	"EnrolPartitions": needs(func(f fixture) nw.Request {
		return &nw.EnrolPartitions{Transaction: f.transaction(false), Partitions: f.partitions()}
	}, onTxn(write, ""), onTopic(write, "")),
	"EndTransaction": needs(func(f fixture) nw.Request { return &nw.EndTransaction{Transaction: f.transaction(true), Commit: true} }, onTxn(write, "")),

	"InitProducerId": needs(func(fixture) nw.Request { return &nw.InitProducerID{} }, onTopic(write, "")),
	"IdempotentPublish": needs(func(f fixture) nw.Request {
		id, epoch := f.baseProducer(false, false)
		return &nw.IdempotentPublish{Topic: f.name, ProducerID: id, ProducerEpoch: epoch}
	}, onTopic(write, "")),
	"AddPartitionsToTxn": needs(func(f fixture) nw.Request {
		id, epoch := f.baseProducer(true, false)
		return &nw.AddPartitionsToTxn{TxnID: "x", ProducerID: id, ProducerEpoch: epoch, Partitions: f.partitions()}
	}, onTopic(write, "")),
	"TransactionalPublish": needs(func(f fixture) nw.Request {
		id, epoch := f.baseProducer(true, true)
		return &nw.TransactionalPublish{TxnID: "x", Topic: f.name, ProducerID: id, ProducerEpoch: epoch}
	}, onTopic(write, "")),
	"AddOffsetsToTxn": needs(func(f fixture) nw.Request {
		id, epoch := f.baseProducer(true, false)
		return &nw.AddOffsetsToTxn{TxnID: "x", ProducerID: id, ProducerEpoch: epoch, GroupID: f.name, Offsets: []nw.TxnOffset{{Topic: f.name}}}
	}, onGroup(read, ""), onTopic(read, "")),
	"BeginTransaction": owned(func(id uint64, epoch uint16) nw.Request {
		return &nw.BeginTransaction{TxnID: "x", ProducerID: id, ProducerEpoch: epoch}
	}, false),
	"CommitTransaction": owned(func(id uint64, epoch uint16) nw.Request {
		return &nw.CommitTransaction{TxnID: "x", ProducerID: id, ProducerEpoch: epoch}
	}, true),
	"AbortTransaction": owned(func(id uint64, epoch uint16) nw.Request {
		return &nw.AbortTransaction{TxnID: "x", ProducerID: id, ProducerEpoch: epoch}
	}, true),

	"RegisterSchema": needs(func(f fixture) nw.Request { return &nw.RegisterSchema{Subject: f.name + "-value", Schema: `"int"`} }, onTopic(write, "")),
	"GetSchema": needs(func(f fixture) nw.Request {
		return &nw.GetSchema{ID: harness.Native[*nw.SchemaRegistered](f.conn, &nw.RegisterSchema{Subject: f.name + "-value", Schema: `"long"`}).ID}
	}, onTopic(describe, "")),

	"ReadAudit":      needs(func(fixture) nw.Request { return &nw.ReadAudit{} }, onCluster(read)),
	"DescribeQuotas": needs(func(fixture) nw.Request { return &nw.DescribeQuotas{} }, onCluster(describeConfigs)),
	"AlterQuotas":    needs(func(fixture) nw.Request { return &nw.AlterQuotas{} }, onCluster(alterConfigs)),
}

// TestEveryNativeRequestNeedsItsRights sends each as an unauthenticated client, as a user with no
// rights, with all but one of those in its row, and with just those.
func TestEveryNativeRequestNeedsItsRights(t *testing.T) {
	t.Parallel()
	shared := start(t, "")
	shared.addUser("nobody")
	for _, blank := range nw.Requests() {
		kind := nw.RequestName(blank)
		t.Run(kind, func(t *testing.T) {
			s := *shared
			s.t = t
			withoutLogin := codeOf(ask(harness.Dial(t, s.Addr), blankOf(blank)))
			if open := slices.Contains(beforeLogin, kind); open != (withoutLogin != nw.CodeAuthenticationRequired) {
				t.Fatalf("an unauthenticated client gets %q", withoutLogin)
			} else if open {
				return
			}
			row, ok := nativeRows[kind]
			if !ok {
				t.Fatal("this request has no row")
			}
			walk(&s, "of-"+kind, row)
		})
	}
}

// blankOf returns a request of the same kind that can be encoded.
func blankOf(req nw.Request) nw.Request {
	switch batch := req.(type) {
	case *nw.PublishBatch:
		batch.Durability = nw.Sync
	case *nw.PublishCompressed:
		batch.Durability = nw.Sync
	}
	return req
}

func walk(s *server, name string, row nativeRow) {
	s.addUser(name, onTopic(all, name), onGroup(all, name), onTxn(all, name))
	f := fixture{name, s.native(name)}
	harness.Native[*nw.Published](f.conn, &nw.Publish{Topic: name})
	harness.Native[*nw.OffsetCommitted](f.conn, &nw.CommitOffset{ConsumerGroup: name, Topic: name})
	req, needed := row.request(f), slices.Clone(row.needs)
	for i := range needed {
		if needed[i].name == "" {
			needed[i].name = name
		}
	}
	refused := func(resp nw.Response) bool {
		if _, isTrail := req.(*nw.ReadAudit); isTrail { // Its entries quote the refusals of other requests.
			return codeOf(resp) == nw.CodeAuthorizationFailed
		}
		text := fmt.Sprint(resp)
		if !row.listing {
			return strings.Contains(text, "AUTHORIZATION_FAILED") || row.owned && codeOf(resp) == nw.CodeUnknownProducerID
		}
		return codeOf(resp) == "" && !strings.Contains(fmt.Sprint(resp), name)
	}
	if resp := ask(s.native("nobody"), req); !refused(resp) && codeOf(resp) != nw.CodeUnknownProducerID {
		s.t.Fatalf("a user with no rights gets %v", resp)
	}
	for i := range needed {
		s.revokeAll(name)
		s.allow(name, slices.Delete(slices.Clone(needed), i, i+1)...)
		if resp := ask(f.conn, req); !refused(resp) {
			s.t.Fatalf("without %v: %v", needed[i], resp)
		}
	}
	s.revokeAll(name)
	s.allow(name, needed...)
	resp := ask(f.conn, req)
	if _, failed := resp.(*nw.Error); failed || refused(resp) {
		s.t.Fatalf("with %v: %v", needed, resp)
	}
}
