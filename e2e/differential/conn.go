package differential

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience bounds every wait. Only a failing test reaches it.
const patience = 60 * time.Second

// ClientID is the client id of every request.
const ClientID = "differential"

// errClosed reports that the server hung up instead of answering.
var errClosed = errors.New("connection closed")

// Conn is one connection of a conversation.
type Conn struct {
	conversation *Conversation
	socket       net.Conn
	// login, if set, runs on each new socket.
	login func(*Conn)
	// sent is the latest correlation id.
	sent int32
}

// Dial opens another connection, which ends with the conversation.
func (c *Conversation) Dial() *Conn { return c.DialWith(c.server.Login) }

// DialWith is Dial with another login than the server's own.
func (c *Conversation) DialWith(login func(*Conn)) *Conn {
	conn := &Conn{conversation: c, login: login}
	conn.Redial()
	c.conns = append(c.conns, conn)
	return conn
}

// Redial replaces the connection with a new one, abandoning pending requests.
func (c *Conn) Redial() {
	c.Close()
	server := c.conversation.server
	socket, err := net.DialTimeout("tcp", server.Addr, patience)
	if err != nil {
		c.conversation.Fatalf("%v", err)
	}
	c.socket = socket
	if c.login != nil {
		c.login(c)
	}
}

// Close hangs up.
func (c *Conn) Close() {
	if c.socket != nil {
		c.socket.Close()
	}
}

// write sends a request and returns its correlation id. A failure shows as a
// closed connection when the answer is read.
func (c *Conn) write(req kmsg.Request) int32 {
	c.sent++
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(ClientID)).AppendRequest(nil, req, c.sent)
	_ = c.socket.SetWriteDeadline(time.Now().Add(patience))
	_, _ = c.socket.Write(frame)
	return c.sent
}

// read returns the body of the next response, which must be the one to req.
func (c *Conn) read(req kmsg.Request, correlationID int32) ([]byte, error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	var size [4]byte
	if _, err := io.ReadFull(c.socket, size[:]); errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, err
	} else if err != nil {
		return nil, errClosed
	}
	frame := make([]byte, binary.BigEndian.Uint32(size[:]))
	if _, err := io.ReadFull(c.socket, frame); err != nil {
		return nil, err
	}
	r := kbin.Reader{Src: frame}
	if got := r.Int32(); got != correlationID {
		return nil, fmt.Errorf("got correlation id %d, want %d", got, correlationID)
	}
	if req.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&r)
	}
	return r.Src, r.Complete()
}
