package native

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"time"

	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/nativewire"
)

func isLogin(req nativewire.Request) bool {
	switch req.(type) {
	case *nativewire.Authenticate, *nativewire.SaslAuthenticate, *nativewire.ScramClientFirst, *nativewire.ScramClientFinal:
		return true
	}
	return false
}

// refuseUnauthenticated is the answer to a request that needs a valid login.
func refuseUnauthenticated(why error) *nativewire.Error {
	if errors.Is(why, front.ErrExpired) {
		return nativewire.Errorf(nativewire.CodeSessionExpired, "the login has expired; log in again")
	}
	return nativewire.Errorf(nativewire.CodeAuthenticationRequired, "this server needs a login first")
}

// logIn answers a login request, and may block. Until one succeeds, an earlier
// login stays in force, so that a client can renew it while it works.
func (h *handler) logIn(req nativewire.Request) nativewire.Response {
	if !h.Backend.Config.Logins() {
		return nativewire.Errorf(nativewire.CodeUnsupported, "logins are off on this server")
	}
	scram := h.scram
	h.scram = nil
	switch req := req.(type) {
	case *nativewire.Authenticate:
		return h.logInWithPassword(req.Username, req.Password)
	case *nativewire.SaslAuthenticate:
		if string(req.Mechanism) == auth.OAuthBearer && h.Backend.Issuer != nil {
			return h.logInWithToken(req.AuthBytes)
		}
		if string(req.Mechanism) != auth.Plain {
			return nativewire.Errorf(nativewire.CodeUnsupportedMechanism,
				"SaslAuthenticate takes PLAIN, and OAUTHBEARER if auth.oidc.issuer is set; SCRAM has requests of its own")
		}
		name, password, err := auth.ParsePlain(req.AuthBytes, true)
		if err != nil {
			return refuseLogin(h.ConcludeLogin("", 0, err))
		}
		return h.logInWithPassword(name, password)
	case *nativewire.ScramClientFirst:
		scram, challenge, err := h.Backend.Users.StartScram(auth.ScramSHA256, req.Message)
		if err != nil {
			return nativewire.Errorf(nativewire.CodeScramFailed, "%v", h.ConcludeLogin("", 0, err))
		}
		h.scram = scram
		return &nativewire.ScramServerFirst{Message: challenge}
	case *nativewire.ScramClientFinal:
		if scram == nil {
			break
		}
		name, proof, err := scram.Finish(h.Context, h.Conn.Remote.Addr(), req.Message)
		granted, err := h.conclude(name, err)
		if errors.Is(err, front.ErrNoRoom) {
			return refuseLogin(err)
		}
		if err != nil {
			return &nativewire.ScramServerFinal{Message: []byte("e=" + err.Error())}
		}
		return &nativewire.ScramServerFinal{Message: proof, SessionID: nativewire.Some(granted.SessionID), ExpiresIn: nativewire.Some(granted.ExpiresIn)}
	}
	return nativewire.Errorf(nativewire.CodeScramFailed, "a ScramClientFirst has to come first")
}

func (h *handler) logInWithPassword(name, password string) nativewire.Response {
	err := front.ErrCleartext
	if h.TakesCleartext() {
		name, err = h.Backend.Users.CheckPassword(h.Context, h.Conn.Remote.Addr(), name, password)
	}
	granted, err := h.conclude(name, err)
	if err != nil {
		return refuseLogin(err)
	}
	return granted
}

// refuseLogin tells a login that may work later from one that will not.
func refuseLogin(why error) *nativewire.Error {
	if errors.Is(why, sso.ErrUnavailable) || errors.Is(why, front.ErrNoRoom) {
		return nativewire.Errorf(nativewire.CodeUnavailable, "%v", why)
	}
	return nativewire.Errorf(nativewire.CodeAuthenticationFailed, "%v", why)
}

// logInWithToken takes the message of RFC 7628, or the token alone, which has no comma.
func (h *handler) logInWithToken(message []byte) nativewire.Response {
	login := front.TokenLogin{Token: string(message), Lifetime: time.Duration(h.Backend.Config.Auth.NativeSessionLifetime)}
	if bytes.ContainsRune(message, ',') {
		login.Token, login.ActAs, login.Malformed = auth.ParseBearer(message)
	}
	lifetime, err := h.LogInWithToken(login)
	if err != nil {
		return refuseLogin(err)
	}
	return h.grant(max(lifetime, time.Second))
}

func (h *handler) conclude(name string, outcome error) (*nativewire.Authenticated, error) {
	lifetime := time.Duration(h.Backend.Config.Auth.NativeSessionLifetime)
	if err := h.ConcludeLogin(name, lifetime, outcome); err != nil {
		return nil, err
	}
	return h.grant(lifetime), nil
}

// grant follows a login that has succeeded.
func (h *handler) grant(lifetime time.Duration) *nativewire.Authenticated {
	who := h.Client.Principal()
	h.translated.SetUser(who.Name, who.Tenant.Name(), who.Tenant.Prefix())
	// A login belongs to its connection, so no request ever carries this id.
	id := make([]byte, 32)
	rand.Read(id)
	return &nativewire.Authenticated{SessionID: hex.EncodeToString(id), ExpiresIn: uint64(lifetime.Seconds())}
}
