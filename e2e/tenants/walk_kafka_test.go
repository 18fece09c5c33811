package tenants

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/kafkawire"
)

func (w walker) walkKafka() {
	conn := &kafkaConn{walker: w}
	offered := kmsg.NewPtrApiVersionsResponse()
	check(w.t, offered.ReadFrom(conn.exchange(kmsg.NewPtrApiVersionsRequest())[4:]))
	answered := 0
	for _, api := range offered.ApiKeys {
		key := kmsg.Key(api.ApiKey)
		if key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate {
			continue
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			for _, req := range w.requestsOf(key, version) {
				reply := conn.exchange(req)
				w.inspect(fmt.Sprintf("%s v%d %.100q", key.Name(), version, req.AppendTo(nil)), knownFrom(req), reply)
				answered += min(len(reply), 1)
			}
		}
	}
	if answered < 10*len(offered.ApiKeys) {
		w.t.Errorf("only %d requests were answered", answered)
	}
}

// knownFrom returns what a reply may repeat. The description of a tenant has its prefix, for full login names.
func knownFrom(req kmsg.Request) []byte {
	known := req.AppendTo(nil)
	if req, ok := req.(*kmsg.DescribeConfigsRequest); ok && len(req.Resources) > 0 && req.Resources[0].ResourceType == tenancy.Tenant {
		known = append(known, "acme."...)
	}
	return known
}

// requestsOf returns one that names nothing, which often asks for all, and one for each guess.
func (w walker) requestsOf(key kmsg.Key, version int16) []kmsg.Request {
	blank := key.Request()
	blank.SetVersion(version)
	requests := []kmsg.Request{blank}
	kinds := []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeTopic}
	if strings.HasSuffix(key.Name(), "Configs") {
		kinds = append(kinds, kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeBroker, tenancy.Tenant, tenancy.Member)
	}
	for _, guess := range w.guesses {
		for _, kind := range kinds {
			req := apitest.Fill(key.Request(), version, func(field string, v reflect.Value) { w.fillKafka(field, v, guess, kind) })
			requests = append(requests, withPayload(req))
		}
	}
	return requests
}

func (w walker) fillKafka(field string, v reflect.Value, guess string, kind kmsg.ConfigResourceType) {
	switch value := v.Addr().Interface().(type) {
	case *[16]byte:
		*value = w.topicID
	case *kmsg.ConfigResourceType:
		*value = kind
	case *kmsg.ACLResourceType, *kmsg.ACLOperation, *kmsg.ACLPermissionType, *kmsg.ACLResourcePatternType:
		v.SetInt(1) // Any.
	case *string:
		*value = guess
		if field == "EntityType" || field == "Type" {
			*value = "user"
		}
	case *int32:
		if strings.HasSuffix(field, "MaxBytes") || strings.HasSuffix(field, "TimeoutMillis") && field != "SessionTimeoutMillis" || field == "ResponsePartitionLimit" {
			*value = 30_000
		}
	}
}

// withPayload completes the requests that would otherwise select or change nothing.
func withPayload(req kmsg.Request) kmsg.Request {
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		req.Acks, req.TransactionID = -1, nil
		req.Topics[0].Partitions[0].Records = kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Value: []byte("intrusion")})
	case *kmsg.DeleteRecordsRequest:
		req.Topics[0].Partitions[0].Offset = 1
	case *kmsg.DeleteTopicsRequest:
		for i := range req.Topics {
			req.Topics[i].Topic = nil
		}
	case *kmsg.DescribeACLsRequest:
		req.ResourceName, req.Principal, req.Host = nil, nil, nil
	case *kmsg.DeleteACLsRequest:
		req.Filters[0].ResourceName, req.Filters[0].Principal, req.Filters[0].Host = nil, nil, nil
	case *kmsg.ListTransactionsRequest:
		req.StateFilters, req.ProducerIDFilters = nil, nil
	case *kmsg.DescribeTopicPartitionsRequest:
		req.Topics = nil
	case *kmsg.InitProducerIDRequest:
		req.ProducerID, req.ProducerEpoch = -1, -1
	case *kmsg.OffsetCommitRequest:
		req.Generation, req.MemberID, req.InstanceID = -1, "", nil
	case *kmsg.OffsetFetchRequest:
		req.Topics = nil
	case *kmsg.ShareFetchRequest:
		req.MaxRecords, req.BatchSize, req.ForgottenTopicsData = 10, 10, nil
		req.Topics[0].Partitions[0].AcknowledgementBatches = nil
	case *kmsg.DescribeShareGroupOffsetsRequest:
		req.Groups[0].Topics = nil
	case *kmsg.DescribeConfigsRequest:
		req.Resources[0].ConfigNames = nil
	}
	return req
}

// kafkaConn dials again after the server has closed it, as it does for some bad requests.
type kafkaConn struct {
	walker
	conn net.Conn
}

// exchange returns nil if there is no reply.
func (c *kafkaConn) exchange(req kmsg.Request) []byte {
	if c.conn == nil {
		c.conn = harness.Dial(c.t, c.Addr)
		check(c.t, harness.LogIn(c.conn, "acme", password))
	}
	if produce, ok := req.(*kmsg.ProduceRequest); ok {
		produce.Acks = -1
	}
	check(c.t, c.conn.SetDeadline(time.Now().Add(harness.Patience)))
	var size uint32
	_, _ = c.conn.Write(harness.KafkaFrame(req, 1)) // A failure shows in the read.
	if binary.Read(c.conn, binary.BigEndian, &size) != nil {
		c.conn = nil
		return nil
	}
	reply := make([]byte, size)
	must(io.ReadFull(c.conn, reply))
	return reply
}
