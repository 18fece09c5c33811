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
	"github.com/sluice/sluice/gateway/auth/sso"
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
	resp.SupportedMechanisms = auth.Mechanisms(h.TakesCleartext(), h.Backend.Issuer != nil)
	switch {
	case h.sasl != nil || req.Version == 0 && h.Client.Principal().LoggedInByRequest():
		return refuse(kerr.IllegalSaslState, "a SaslHandshake came out of turn")
	case slices.Contains(resp.SupportedMechanisms, req.Mechanism):
		h.sasl = &saslExchange{mechanism: req.Mechanism, bare: req.Version == 0}
		h.bareTokens.Store(h.sasl.bare)
		return engine.Result{Response: resp}
	case req.Mechanism == auth.Plain || req.Mechanism == auth.OAuthBearer && h.Backend.Issuer != nil:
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
	var lifetime time.Duration
	resp.SASLAuthBytes, lifetime, err = h.step(req.SASLAuthBytes)
	resp.SessionLifetimeMillis = lifetime.Milliseconds()
	if errors.Is(err, sso.ErrUnavailable) {
		return engine.Result{Err: err} // Clients try again after a closed connection, and not after a refusal.
	} else if errors.Is(err, front.ErrNoRoom) {
		// Java gives up for good after SASL_AUTHENTICATION_FAILED, and comes back after this.
		resp.ErrorCode, resp.ErrorMessage = kerr.PolicyViolation.Code, new(err.Error())
	} else if err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
	}
	return engine.Result{Response: resp, Err: err}
}

// authenticateBare can report a failure only by closing the connection.
func (h *handler) authenticateBare(x *transport.Exchange) {
	token, _, err := h.step(x.Frame)
	if err != nil {
		x.Fail(err)
		return
	}
	x.Reply(transport.Reply{Data: append(binary.BigEndian.AppendUint32(buffers.Get(4+len(token)), uint32(len(token))), token...)})
}

// step answers one message, and may block. After the last, lifetime is how long the
// login lasts, or 0 for good.
func (h *handler) step(message []byte) (reply []byte, lifetime time.Duration, err error) {
	done := true
	lifetime = time.Duration(h.Backend.Config.Auth.KafkaSessionLifetime)
	if h.sasl.mechanism == auth.OAuthBearer {
		lifetime, err = h.checkBearer(message, lifetime)
	} else {
		reply, done, err = h.checkPassword(message, lifetime)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", front.ErrLogin, err)
	}
	if !done {
		return reply, 0, nil
	}
	h.sasl = nil
	h.bareTokens.Store(false)
	return reply, lifetime, nil
}

// checkBearer refuses at once, where Kafka first sends a challenge that some clients take for success.
func (h *handler) checkBearer(message []byte, longest time.Duration) (lifetime time.Duration, err error) {
	login := front.TokenLogin{Lifetime: longest, KeepsUser: true}
	login.Token, login.ActAs, login.Malformed = auth.ParseBearer(message)
	lifetime, err = h.LogInWithToken(login)
	return max(lifetime, time.Millisecond), err
}

func (h *handler) checkPassword(token []byte, lifetime time.Duration) (reply []byte, done bool, err error) {
	var name, password string
	switch sasl, users, from := h.sasl, h.Backend.Users, h.Conn.Remote.Addr(); {
	case sasl.mechanism == auth.Plain:
		if name, password, err = auth.ParsePlain(token, false); err == nil {
			name, err = users.CheckPassword(h.Context, from, name, password)
		}
	case sasl.scram == nil:
		if sasl.scram, reply, err = users.StartScram(sasl.mechanism, token); err == nil {
			return reply, false, nil
		}
	default:
		name, reply, err = sasl.scram.Finish(h.Context, from, token)
	}
	if current := h.Client.Principal(); current.LoggedInByRequest() && current.Name != name {
		err = cmp.Or(err, front.ErrOtherUser)
	}
	return reply, true, h.ConcludeLogin(name, lifetime, err)
}
