package quota

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Usage is how one bucket stands.
type Usage struct {
	Kind Kind
	// Key names the tenant in the same way on every gateway, and Tenant does so for people.
	Key, Tenant string
	// Rate is the quota, and Recent what this gateway has lately let through, both per second.
	Rate, Recent float64
	// Used is all that this gateway has charged since the bucket was made, by Protocol.
	Used [2]float64
	// Debt is what has been used beyond the quota, and PaidIn how long that takes to pay if no more is.
	Debt   float64
	PaidIn time.Duration
	// ThrottledUntil is the end of the last wait given out, or zero.
	ThrottledUntil time.Time
}

// IsUnlimited reports whether the setting only takes precedence over others.
func (u Usage) IsUnlimited() bool { return u.Rate >= unlimited }

// Usage lists the buckets in use, by tenant.
func (t *Table) Usage() (all []Usage) {
	t.mu.Lock()
	buckets := slices.Collect(maps.Values(t.buckets))
	t.mu.Unlock()
	now := time.Now()
	for _, b := range buckets {
		all = append(all, b.usage(now))
	}
	slices.SortFunc(all, func(a, b Usage) int { return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Kind, b.Kind)) })
	return all
}

func (b *bucket) usage(now time.Time) Usage {
	u := Usage{Kind: b.kind, Key: b.tenant.key(), Tenant: b.label}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	u.Rate, u.Recent, u.Used, u.ThrottledUntil = b.rate, b.recent, b.used, slices.MaxFunc(b.waitsUntil[:], time.Time.Compare)
	for p, balance := range b.balance {
		u.Debt += max(-balance, 0)
		u.PaidIn = max(u.PaidIn, b.timeToPay(Protocol(p), now))
	}
	return u
}

// Unused lists the settings that have no bucket of their own, in no order. Defaults are
// among them, since each name that draws on one has a bucket under that name.
func (t *Table) Unused() (all []Usage) {
	t.mu.Lock()
	set := maps.Clone(t.settings)
	for name, r := range t.ofTenants {
		set[entity{tenantType: named(name)}] = r.rates
	}
	inUse := maps.Clone(t.buckets)
	t.mu.Unlock()
	for e, r := range set {
		label := e.String()
		if e[fallbackType].present {
			label = "default"
		}
		for k := range kindCount {
			if r[k] > 0 && inUse[bucketKey{k, e}] == nil {
				all = append(all, Usage{Kind: k, Key: e.key(), Tenant: label, Rate: r[k]})
			}
		}
	}
	return all
}
