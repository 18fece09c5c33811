package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/greeting"
)

// probe is one try at a port. It sends an ApiVersions request, which needs no login and
// holds no secret.
type probe struct {
	// err is nil if the port has answered, in any protocol.
	err error
	// connected says that err came after something had accepted the connection.
	connected        bool
	wantsCertificate bool
	isKafka, isHTTP  bool
	// greeting is nil unless the port is that of a Sluice.
	greeting *greeting.Greeting
}

const (
	// probeID spells two line ends, so that an HTTP server answers and does not wait for more.
	probeID = 0x0d0a0d0a
	// maxGreetingBytes is many times what a list of APIs takes.
	maxGreetingBytes = 64 << 10
)

// probe uses TLS unless settings is nil.
func (a *app) probe(ctx context.Context, address string, settings *tls.Config) (p probe) {
	ctx, cancel := a.withTimeout(ctx)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return probe{err: err}
	}
	defer socket.Close()
	deadline, _ := ctx.Deadline()
	_ = socket.SetDeadline(deadline) // It fails only on a closed socket, as the exchange then does.

	p.connected = true
	conn := socket
	if settings != nil {
		conn = tls.Client(socket, p.watching(settings, address))
	}
	p.err = p.exchange(conn, cmp.Or(a.clientID, clientID))
	return p
}

// watching returns settings that note a request for a client certificate. TLS 1.3 refuses
// a client only after the handshake, and that refusal can be lost in a reset connection.
func (p *probe) watching(settings *tls.Config, address string) *tls.Config {
	watching := settings.Clone()
	watching.ServerName, _, _ = net.SplitHostPort(address)
	watching.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		p.wantsCertificate = true
		if own := settings.Certificates; len(own) > 0 && request.SupportsCertificate(&own[0]) == nil {
			return &own[0], nil
		}
		return new(tls.Certificate), nil
	}
	return watching
}

func (p *probe) exchange(conn net.Conn, clientID string) error {
	req := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: greeting.Software, ClientSoftwareVersion: "1"}
	if _, err := conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, probeID)); err != nil {
		return err
	}
	reader := bufio.NewReader(conn)
	head, err := reader.Peek(8) // A response's length and correlation id.
	switch {
	case len(head) >= 2 && head[0] == 0x15 && head[1] == 3:
		return errors.New("it sent a TLS alert")
	case err != nil:
		return err
	}
	size := binary.BigEndian.Uint32(head)
	p.isHTTP = string(head[:5]) == "HTTP/"
	p.isKafka = binary.BigEndian.Uint32(head[4:]) == probeID && size >= 4 && size <= maxGreetingBytes
	if !p.isKafka {
		return nil
	}
	frame := make([]byte, 4+size)
	if _, err := io.ReadFull(reader, frame); err != nil {
		return err
	}
	// An old broker refuses this version in another layout, and is a broker all the same.
	resp := &kmsg.ApiVersionsResponse{Version: req.Version}
	if resp.ReadFrom(frame[8:]) == nil {
		p.greeting = greeting.In(resp)
	}
	return nil
}

// showsTLS reports whether a probe with TLS has met a port that speaks it, trusted or not.
func (p probe) showsTLS() bool {
	_, hasCertificate := errors.AsType[*tls.CertificateVerificationError](p.err)
	return p.err == nil || hasCertificate || p.wantsCertificate
}

func (p probe) timedOut() bool {
	failure, ok := errors.AsType[net.Error](p.err)
	return ok && failure.Timeout()
}
