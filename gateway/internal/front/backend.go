// Package front holds what the front ends share. A front end decodes requests,
// logs clients in and encodes replies.
package front

import (
	"log/slog"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/gateway/internal/filter/guard"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/translate"
)

// Backend is the rest of the gateway, as a front end sees it.
type Backend struct {
	Config  *config.Config
	Logger  *slog.Logger
	Metrics *metrics.Metrics

	// These are set once the data has been opened, before any client is served.
	Engine     engine.Engine
	State      *state.Store
	Users      *auth.Users
	ACLs       *acl.Table
	Quotas     *quota.Table
	Translator *translate.Translator

	OpenSession func(engine.Peer, quota.Protocol) *guard.Session
	Versions    func() kafkawire.Versions
	Schemas     func(*acl.Rights) registry.Access
	Clients     func() []console.Client

	closes, denials closeLog
}
