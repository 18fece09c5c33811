package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/buffers"
)

// saslExchange lasts from a handshake to the end of its login. Meanwhile the
// connection takes nothing but its tokens.
type saslExchange struct {
	mechanism string
	// bare is set after a v0 handshake, when each token is a frame with no header.
	bare  bool
	scram *auth.Scram
}

func (h *handler) handshake(req *kmsg.SASLHandshakeRequest) engine.Result {
	resp := &kmsg.SASLHandshakeResponse{Version: req.Version}
	refuse := func(code *kerr.Error, why any) engine.Result {
		resp.ErrorCode = code.Code
		return engine.Result{Response: resp, Err: fmt.Errorf("%w: %v", front.ErrLogin, why)}
	}
	if !h.Backend.Config.Logins() {
		return refuse(kerr.IllegalSaslState, "the client wants to log in, and logins are off; set SLUICE_ADMIN_PASSWORD, or turn off the client's SASL")
	}
	resp.SupportedMechanisms = []string{auth.ScramSHA256, auth.ScramSHA512}
	if h.TakesCleartext() {
		resp.SupportedMechanisms = append(resp.SupportedMechanisms, auth.Plain)
	}
	switch current := h.Client.Principal(); {
	case h.sasl != nil || req.Version == 0 && current != nil && current.Proof == filter.Password:
		return refuse(kerr.IllegalSaslState, "a SaslHandshake came out of turn")
	case slices.Contains(resp.SupportedMechanisms, req.Mechanism):
		h.sasl = &saslExchange{mechanism: req.Mechanism, bare: req.Version == 0}
		h.bareTokens.Store(h.sasl.bare)
		return engine.Result{Response: resp}
	case req.Mechanism == auth.Plain:
		return refuse(kerr.UnsupportedSaslMechanism, front.ErrCleartext)
	}
	return refuse(kerr.UnsupportedSaslMechanism, fmt.Sprintf("the mechanism %.40q is not one of %v", req.Mechanism, resp.SupportedMechanisms))
}

// authenticate may block.
func (h *handler) authenticate(req *kmsg.SASLAuthenticateRequest) engine.Result {
	resp := &kmsg.SASLAuthenticateResponse{Version: req.Version}
	if h.sasl == nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("a SaslHandshake has to come first")
		return engine.Result{Response: resp, Err: fmt.Errorf("%w: %s", front.ErrLogin, *resp.ErrorMessage)}
	}
	var err error
	if resp.SASLAuthBytes, err = h.step(req.SASLAuthBytes); err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
	} else if h.sasl == nil {
		resp.SessionLifetimeMillis = time.Duration(h.Backend.Config.Auth.KafkaSessionLifetime).Milliseconds()
	}
	return engine.Result{Response: resp, Err: err}
}

// authenticateBare can report a failure only by closing the connection.
func (h *handler) authenticateBare(x *transport.Exchange) {
	token, err := h.step(x.Frame)
	if err != nil {
		x.Fail(err)
		return
	}
	x.Reply(transport.Reply{Data: append(binary.BigEndian.AppendUint32(buffers.Get(4+len(token)), uint32(len(token))), token...)})
}

// step answers one token, and may block.
func (h *handler) step(token []byte) (reply []byte, err error) {
	var name, password string
	switch sasl, users, from := h.sasl, h.Backend.Users, h.Conn.Remote.Addr(); {
	case sasl.mechanism == auth.Plain:
		if name, password, err = auth.ParsePlain(token, false); err == nil {
			err = users.CheckPassword(h.Context, from, name, password)
		}
	case sasl.scram == nil:
		if sasl.scram, reply, err = users.StartScram(sasl.mechanism, token); err == nil {
			return reply, nil
		}
	default:
		name = sasl.scram.Name
		reply, err = sasl.scram.Finish(h.Context, from, token)
	}
	if current := h.Client.Principal(); current != nil && current.Proof == filter.Password && current.Name != name {
		err = cmp.Or(err, errors.New("a connection cannot change its user"))
	}
	if err := h.ConcludeLogin(name, time.Duration(h.Backend.Config.Auth.KafkaSessionLifetime), err); err != nil {
		return nil, fmt.Errorf("%w: %w", front.ErrLogin, err)
	}
	h.sasl = nil
	h.bareTokens.Store(false)
	return reply, nil
}
