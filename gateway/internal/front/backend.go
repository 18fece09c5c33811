// Package front holds what the front ends share: the rest of the gateway as they
// see it, a connection and its login, and the reports of what was refused.
//
// A front end is a package below this one. It decodes requests, logs clients in
// and encodes replies, and reaches the engine and the schemas through the filters.
package front

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/gateway/bounds"
	"github.com/sluice/sluice/gateway/internal/audit"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/filter/faults"
	"github.com/sluice/sluice/gateway/internal/session"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/translate"
)

// Backend is the rest of the gateway, as a front end sees it.
type Backend struct {
	Config  *config.Config
	Logger  *slog.Logger
	Metrics *metrics.Metrics
	// Faults is nil unless they are allowed.
	Faults *faults.Table
	// Issuer is nil without single sign-on.
	Issuer *sso.Issuer
	// Controls is nil unless the server is ephemeral.
	Controls Controls
	// Discarded is set once a reset has replaced this Backend.
	Discarded atomic.Bool

	// These are set once the data has been opened, before any client is served.
	Engine     engine.Engine
	State      *state.Store
	Tenants    *tenant.Table
	Users      *auth.Users
	ACLs       *acl.Table
	Bounds     *bounds.Table
	Quotas     *quota.Table
	Translator *translate.Translator
	Filters    *filter.Chain
	Sessions   *session.Table
	// Audit is nil if the trail is off.
	Audit *audit.Trail

	// HTTPAddr is where a client that speaks HTTP to the wrong port is sent.
	HTTPAddr string
	// Addr is that of the main listener, with the port that it got.
	Addr string

	// connections has each *Connection whose protocol is known as a key.
	connections     sync.Map
	closes, denials closeLog
}
