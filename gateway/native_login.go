package gateway

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"time"

	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/nativewire"
)

func isLogin(req nativewire.Request) bool {
	switch req.(type) {
	case *nativewire.Authenticate, *nativewire.SaslAuthenticate, *nativewire.ScramClientFirst, *nativewire.ScramClientFinal:
		return true
	}
	return false
}

// refuseStranger is the answer to a request that needs a valid login.
func refuseStranger(why error) *nativewire.Error {
	if errors.Is(why, front.ErrExpired) {
		return nativewire.Errorf(nativewire.CodeSessionExpired, "the login has expired; log in again")
	}
	return nativewire.Errorf(nativewire.CodeAuthenticationRequired, "this server needs a login first")
}

// logIn answers a login request, and may block. Until one succeeds, an earlier
// login stays in force, so that a client can renew it while it works.
func (n *nativeClient) logIn(req nativewire.Request) nativewire.Response {
	if !n.server.config.Logins() {
		return nativewire.Errorf(nativewire.CodeUnsupported, "logins are off on this server")
	}
	scram := n.scram
	n.scram = nil
	switch req := req.(type) {
	case *nativewire.Authenticate:
		return n.logInWithPassword(req.Username, req.Password)
	case *nativewire.SaslAuthenticate:
		if string(req.Mechanism) != auth.Plain {
			return nativewire.Errorf(nativewire.CodeUnsupportedMechanism, "SaslAuthenticate takes PLAIN only; SCRAM has requests of its own")
		}
		name, password, err := auth.ParsePlain(req.AuthBytes, true)
		if err != nil {
			return nativewire.Errorf(nativewire.CodeAuthenticationFailed, "%v", err)
		}
		return n.logInWithPassword(name, password)
	case *nativewire.ScramClientFirst:
		scram, challenge, err := n.server.users.StartScram(auth.ScramSHA256, req.Message)
		if err != nil {
			return nativewire.Errorf(nativewire.CodeScramFailed, "%v", err)
		}
		n.scram = scram
		return &nativewire.ScramServerFirst{Message: challenge}
	case *nativewire.ScramClientFinal:
		if scram == nil {
			break
		}
		proof, err := scram.Finish(n.ctx, n.peer.Remote.Addr(), req.Message)
		granted, err := n.conclude(scram.Name, err)
		if err != nil {
			return &nativewire.ScramServerFinal{Message: []byte("e=" + err.Error())}
		}
		return &nativewire.ScramServerFinal{Message: proof, SessionID: nativewire.Some(granted.SessionID), ExpiresIn: nativewire.Some(granted.ExpiresIn)}
	}
	return nativewire.Errorf(nativewire.CodeScramFailed, "a ScramClientFirst has to come first")
}

func (n *nativeClient) logInWithPassword(name, password string) nativewire.Response {
	err := front.ErrCleartext
	if n.takesCleartext() {
		err = n.server.users.CheckPassword(n.ctx, n.peer.Remote.Addr(), name, password)
	}
	granted, err := n.conclude(name, err)
	if err != nil {
		return nativewire.Errorf(nativewire.CodeAuthenticationFailed, "%v", err)
	}
	return granted
}

func (n *nativeClient) conclude(name string, outcome error) (*nativewire.Authenticated, error) {
	lifetime := time.Duration(n.server.config.Auth.NativeSessionLifetime)
	if err := n.concludeLogin(quota.Native, name, lifetime, outcome); err != nil {
		return nil, err
	}
	n.translated.SetUser(name)
	// A login belongs to its connection, so no request ever carries this id.
	id := make([]byte, 32)
	rand.Read(id)
	return &nativewire.Authenticated{SessionID: hex.EncodeToString(id), ExpiresIn: uint64(lifetime.Seconds())}, nil
}
