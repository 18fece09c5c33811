// Package inprocess connects a Kafka admin client straight to engine sessions,
// so that the gateway can ask what any client could without a socket.
package inprocess

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
)

// Address is what the sessions should advertise. Nothing dials it.
var Address = engine.Address{Host: "gateway", Port: 1}

// WithAdmin runs use with a client whose connections are sessions from open.
// They are all closed by the time it returns.
func WithAdmin(ctx context.Context, logger *slog.Logger, versions kafkawire.Versions, open func() engine.Session, use func(*kadm.Client) error) error {
	return WithClient(ctx, logger, versions, open, func(client *kgo.Client) error { return use(kadm.NewClient(client)) })
}

// WithClient is WithAdmin for any request.
func WithClient(ctx context.Context, logger *slog.Logger, versions kafkawire.Versions, open func() engine.Session, use func(*kgo.Client) error) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	versions = versions.With(map[kmsg.Key]kafkawire.Range{kmsg.ApiVersions: {Min: 0, Max: 4}})
	client, err := kgo.NewClient(kgo.SeedBrokers("gateway:1"), kgo.ClientID("sluice"), kgo.DisableClientMetrics(), kgo.RetryTimeout(2*time.Second),
		kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			context.AfterFunc(ctx, func() { far.Close() })
			serving.Go(func() {
				lane.Do(logger, func() { serve(ctx, far, versions, open()) }, nil)
			})
			return near, nil
		}))
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// serve ends at the first failure, which the client meets as a closed connection.
func serve(ctx context.Context, conn net.Conn, versions kafkawire.Versions, session engine.Session) {
	defer conn.Close()
	defer session.Close()
	for {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		clientID, req, err := kafkawire.DecodeRequest(frame)
		var result engine.Result
		if _, ok := req.(*kmsg.ApiVersionsRequest); ok {
			result.Response = versions.Response(req.GetVersion())
		} else if err == nil {
			result, err = engine.Call(ctx, session, clientID, req)
		}
		if err == nil {
			frame, err = kafkawire.AppendResponse(nil, kafkawire.PeekHeader(frame).CorrelationID, result.Response)
		}
		if err == nil {
			_, err = conn.Write(frame)
		}
		if err != nil {
			return
		}
	}
}
