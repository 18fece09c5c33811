package console

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/nativewire"
)

// Manager is the part of a Viewer that makes changes, and tells how the server is doing.
type Manager interface {
	// May reports whether the ACLs give the user a right to a topic or a group, or to the
	// cluster whatever the name. It decides only what is offered: the filters judge the request.
	May(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool
	// AuditWrite puts an attempt to write a record on the audit trail. The filters record all other changes.
	AuditWrite(topic string, partition int32, offset int64, outcome error)

	Activity() (metrics.Activity, error)
	Clients() ([]Client, error)
	// Quotas returns all that the user may see, or those of one tenant.
	Quotas(tenant string) ([]Quota, error)
	Limits() ([]Limit, error)
	// Audit returns the newest entries that match and come before the one with that id, or before none, newest first.
	Audit(ctx context.Context, match nativewire.ReadAudit, beforeID string, most int) ([]nativewire.AuditEntry, error)
}

// Client is one open connection.
type Client struct {
	Address  string    `json:"address"`
	Protocol string    `json:"protocol"`
	User     string    `json:"user"`
	ClientID string    `json:"clientId"`
	Since    time.Time `json:"since"`
	Requests int64     `json:"requests"`
}

// Quota is a budget that is in use, or a setting that none comes from.
type Quota struct {
	Entity string `json:"entity"`
	Quota  string `json:"quota"`
	// Limit and Rate are per second. Limit is -1 for a setting that exempts its entity.
	Limit float64 `json:"limit"`
	Rate  float64 `json:"rate"`
	// Debt is what has been used beyond the limit, and DebtSeconds how long that takes to pay.
	Debt        float64 `json:"debt"`
	DebtSeconds float64 `json:"debtSeconds"`
	// Throttled says that requests are held back, or were within the last few seconds.
	Throttled bool `json:"throttled"`
}

// Limit is one that all clients share.
type Limit struct {
	Name     string `json:"name"`
	Used     int64  `json:"used"`
	Max      int64  `json:"max"`
	Refusals int64  `json:"refusals"`
}
