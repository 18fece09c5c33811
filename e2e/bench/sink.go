package main

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// launchSink starts a server that acknowledges writes and commits at once and keeps none
// of them, which shows how fast the client alone can go. A Sluice behind it answers the rest.
func (r *run) launchSink(serverTLS *tls.Config) (*node, error) {
	front, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	addr := front.Addr().String()
	behind, err := r.launchSluice(clientLimit, harness.Options{Args: []string{"--advertise", addr}})
	if err != nil {
		front.Close()
		return nil, err
	}
	if serverTLS != nil {
		front = tls.NewListener(front, serverTLS)
	}
	go func() {
		for {
			conn, err := front.Accept()
			if err != nil {
				return
			}
			go serveAsSink(conn, behind.addr)
		}
	}()
	n := &node{server: server{name: clientLimit, addr: addr, pid: behind.pid, storesNothing: true, keepsDeleted: true}}
	n.close = func() {
		front.Close()
		behind.close()
	}
	return n, nil
}

// serveAsSink ends at the first error, which its client then reports.
func serveAsSink(conn net.Conn, behindAddr string) {
	defer conn.Close()
	behind, err := dial(behindAddr, nil)
	if err != nil {
		return
	}
	defer behind.Close()
	client := &wire{Conn: conn, in: bufio.NewReaderSize(conn, 32<<10)}
	var reply []byte
	for err == nil {
		if _, err = client.readFrame(); err != nil {
			return
		}
		reply = acknowledge(reply[:0], client.frame)
		if reply == nil {
			if reply, err = behind.relay(client.frame); err != nil {
				return
			}
		}
		_, err = client.Write(reply)
	}
}

// acknowledge appends the reply to a request's frame, or returns nil if the sink has none.
func acknowledge(reply, frame []byte) []byte {
	in := kbin.Reader{Src: frame[4:]}
	key, version, correlationID := in.Int16(), in.Int16(), in.Int32()
	if key != kmsg.Produce.Int16() && key != kmsg.OffsetCommit.Int16() && key != kmsg.EndTxn.Int16() {
		return nil
	}
	in.UnsafeNullableString() // The client id.
	req := kmsg.RequestForKey(key)
	req.SetVersion(version)
	reply = kbin.AppendInt32(append(reply, 0, 0, 0, 0), correlationID)
	if req.IsFlexible() {
		kmsg.SkipTags(&in)
		reply = append(reply, 0)
	}
	if req.(kmsg.UnsafeReadFrom).UnsafeReadFrom(in.Src) != nil {
		return nil
	}
	reply = success(req).AppendTo(reply)
	binary.BigEndian.PutUint32(reply, uint32(len(reply)-4))
	return reply
}

func success(req kmsg.Request) kmsg.Response {
	resp := req.ResponseKind()
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		resp := resp.(*kmsg.ProduceResponse)
		for _, t := range req.Topics {
			topic := kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				partition := kmsg.NewProduceResponseTopicPartition()
				partition.Partition = p.Partition
				topic.Partitions = append(topic.Partitions, partition)
			}
			resp.Topics = append(resp.Topics, topic)
		}
	case *kmsg.OffsetCommitRequest:
		resp := resp.(*kmsg.OffsetCommitResponse)
		for _, t := range req.Topics {
			topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	case *kmsg.EndTxnRequest:
		resp := resp.(*kmsg.EndTxnResponse)
		resp.ProducerID, resp.ProducerEpoch = req.ProducerID, req.ProducerEpoch+1
	}
	return resp
}
