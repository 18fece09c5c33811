package bounds

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/topicrules"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/tenancy"
)

// Owner is a tenant, or else a user outside all tenants. The zero value is nobody.
type Owner struct {
	Tenant string `json:"tenant,omitempty"`
	User   string `json:"user,omitempty"`
}

// OwnerOf returns the owner whose limits bind a user.
func OwnerOf(h limit.Holder) Owner {
	if h.Tenant != "" {
		return Owner{Tenant: h.Tenant}
	}
	return Owner{User: h.User}
}

func (o Owner) String() string {
	if o.Tenant != "" {
		return "the tenant " + o.Tenant
	}
	return fmt.Sprintf("the user %.255s", o.User)
}

// key names the owner to other gateways.
func (o Owner) key() string { return string(limit.Holder{Tenant: o.Tenant, User: o.User}.Encode()) }

// Bounds are one owner's settings. They are not modified. A nil Bounds has no limits.
type Bounds struct {
	Owner Owner
	settings
	// refusals has a log for each of the maxima.
	refusals map[string]*limit.Limit
	// storage is nil unless stored bytes are limited.
	storage *storage
}

// newBounds takes over what has been measured for the earlier ones, which may be nil.
func newBounds(owner Owner, stored map[string]string, earlier *Bounds, logger *slog.Logger) *Bounds {
	parsed, err := parse(stored)
	if err != nil {
		logger.Warn("a setting is not applied; a newer Sluice may have stored it", "of", owner.String(), "error", err)
	}
	b := &Bounds{Owner: owner, settings: parsed, refusals: map[string]*limit.Limit{}}
	for thing, maximum := range b.maxima {
		b.refusals[thing] = &limit.Limit{Key: flagOf(thing), Max: maximum}
		b.refusals[thing].LogTo(logger)
	}
	switch {
	case !b.Limits(tenancy.StoredBytes):
	case earlier.Limits(tenancy.StoredBytes):
		b.storage = earlier.storage
	default:
		b.storage = new(storage)
	}
	return b
}

// flagOf returns the name by which operators know the limit on a thing.
func flagOf(thing string) string { return strings.ReplaceAll(tenancy.Max+thing, ".", "-") }

// Limits reports whether one of the things in tenancy.Limited has a maximum.
func (b *Bounds) Limits(thing string) bool { return b != nil && b.refusals[thing] != nil }

// Rules returns the topic rules.
func (b *Bounds) Rules() *topicrules.Rules { return &b.rules }

// Shapes reports whether a topic's creation or growth has to be looked at.
func (b *Bounds) Shapes() bool {
	return b != nil && (!b.rules.IsZero() || b.Limits(tenancy.Partitions))
}

// check refuses to let the owner have so many of a thing.
func (b *Bounds) check(thing string, total int64) error {
	if !b.Limits(thing) || total <= b.maxima[thing] {
		return nil
	}
	b.refusals[thing].Refused("of", b.Owner.String(), "wanted", total)
	return refusal.New(kerr.PolicyViolation, "%v may have %d %s (%s), and this would make %d",
		b.Owner, b.maxima[thing], strings.ReplaceAll(thing, ".", " "), flagOf(thing), total)
}
