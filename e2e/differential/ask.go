package differential

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Request is a kmsg request whose response has the type R.
type Request[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

// Pending is a request whose response has not been read. Those of one
// connection must be awaited in the order in which they were started.
type Pending[R kmsg.Response] struct {
	conn          *Conn
	req           kmsg.Request
	version       int16
	correlationID int32
	caller        string
}

// Start sends a request without waiting. The request must stay as it is until
// its response is read; an acks=0 Produce is started and never awaited.
func Start[R kmsg.Response](c *Conn, version int16, req Request[R]) *Pending[R] {
	req.SetVersion(version)
	return &Pending[R]{conn: c, req: req, version: version, correlationID: c.write(req), caller: callers()}
}

// Wait reads the response, records it and returns it.
func (p *Pending[R]) Wait() R {
	resp, body, err := p.read()
	p.check(err)
	p.record(body)
	return resp
}

// Ask sends a request, records its response and returns it.
func Ask[R kmsg.Response](c *Conn, version int16, req Request[R]) R {
	return Start(c, version, req).Wait()
}

// Try is Ask for a request that may get the connection closed. That is recorded
// as its answer, and the connection is dialled again.
func Try[R kmsg.Response](c *Conn, version int16, req Request[R]) (resp R, answered bool) {
	p := Start(c, version, req)
	resp, body, err := p.read()
	if errors.Is(err, errClosed) {
		p.add(errClosed.Error())
		c.Redial()
		return resp, false
	}
	p.check(err)
	p.record(body)
	return resp, true
}

// Peek is Ask without the record, for set-up and for answers that depend on
// timing. It does not count as a comparison of its API.
func Peek[R kmsg.Response](c *Conn, version int16, req Request[R]) R {
	p := Start(c, version, req)
	resp, _, err := p.read()
	p.check(err)
	return resp
}

// Until repeats a request until done accepts its response, and records only
// that one. If none is accepted in time, the conversation fails.
func Until[R kmsg.Response](c *Conn, version int16, req Request[R], done func(R) bool) R {
	return until(c, version, req, done, true)
}

// PeekUntil is Until without the record.
func PeekUntil[R kmsg.Response](c *Conn, version int16, req Request[R], done func(R) bool) R {
	return until(c, version, req, done, false)
}

func until[R kmsg.Response](c *Conn, version int16, req Request[R], done func(R) bool, record bool) R {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		p := Start(c, version, req)
		resp, body, err := p.read()
		p.check(err)
		if done(resp) {
			if record {
				p.record(body)
			}
			return resp
		}
		if time.Now().After(deadline) {
			p.check(fmt.Errorf("the awaited answer never came; the last was\n%s", c.conversation.render(resp)))
		}
		time.Sleep(pause)
	}
}

// changesMetadata lists the requests that Kafka answers before its broker has
// learnt of their effect.
var changesMetadata = []kmsg.Key{
	kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
	kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials,
}

func (p *Pending[R]) read() (resp R, body []byte, err error) {
	if body, err = p.conn.read(p.req, p.correlationID); err != nil {
		return resp, nil, err
	}
	if resp, err = p.decode(body); err != nil {
		return resp, nil, err
	}
	if c := p.conn.conversation; p.conn != c.barrierConn && slices.Contains(changesMetadata, kmsg.Key(p.req.Key())) && !validatesOnly(p.req) {
		c.AwaitMetadata()
	}
	return resp, body, nil
}

func validatesOnly(req kmsg.Request) bool {
	field := reflect.ValueOf(req).Elem().FieldByName("ValidateOnly")
	return field.IsValid() && field.Bool()
}

func (p *Pending[R]) decode(body []byte) (R, error) {
	resp := p.req.ResponseKind().(R)
	resp.SetVersion(p.version)
	if p.req.Key() == kmsg.ApiVersions.Int16() && len(body) >= 2 && body[1] == unsupportedVersion {
		resp.SetVersion(0)
	}
	return resp, resp.ReadFrom(body)
}

const unsupportedVersion = 35

func (p *Pending[R]) check(err error) {
	if err != nil {
		p.conn.conversation.Fatalf("%s: %v", p.title(), err)
	}
}

func (p *Pending[R]) title() string {
	return fmt.Sprintf("%s v%d at %s", kmsg.NameForKey(p.req.Key()), p.version, p.caller)
}

// record masks a copy of the response, so that the conversation sees the real one.
func (p *Pending[R]) record(body []byte) {
	c := p.conn.conversation
	resp, err := p.decode(slices.Clone(body))
	p.check(err)
	dropIdlePartitions(p.req, resp)
	for _, d := range Differences {
		if d.Mask != nil {
			d.Mask(c.server, p.req, resp)
		}
	}
	p.add(c.render(resp))
}

func (p *Pending[R]) add(answer string) {
	c := p.conn.conversation
	c.add(p.title(), answer)
	c.steps[len(c.steps)-1].request = newRenderer(c).render(p.req)
	c.asked[apiVersion{kmsg.Key(p.req.Key()), p.version}] = true
}
