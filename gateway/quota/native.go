package quota

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/nativewire"
)

var nativeKinds = []Kind{Produce, Consume, Requests}

// AlterNative answers AlterQuotas, all or nothing.
func (t *Table) AlterNative(ctx context.Context, req *nativewire.AlterQuotas) nativewire.Response {
	changes := make([]change, len(req.Alterations))
	for i, a := range req.Alterations {
		c, name := &changes[i], &a.EntityName.Value
		if !a.EntityName.Valid {
			name = nil
		}
		k, known := kindNamed(a.QuotaKey, Kind.Native)
		if !known || k > Requests {
			return nativewire.Errorf(nativewire.CodeInvalidConfig, "%.100q is not a quota; the quotas are %s, %s and %s", a.QuotaKey, Produce.Native(), Consume.Native(), Requests.Native())
		}
		err := cmp.Or(c.entity.add(a.EntityType, name), c.entity.takes(k))
		c.kind = k
		if a.QuotaValue.Valid {
			c.rate = float64(a.QuotaValue.Value)
			err = cmp.Or(err, checkRate(k, c.rate))
		}
		if err != nil {
			return nativewire.Errorf(nativewire.CodeInvalidConfig, "%.1000v", err)
		}
	}
	switch err := t.write(ctx, changes); {
	case errors.Is(err, kerr.PolicyViolation):
		return nativewire.Errorf(nativewire.CodeInvalidConfig, "%v", err)
	case err != nil:
		return nativewire.Errorf(nativewire.CodeUnavailable, "%v", err)
	}
	return &nativewire.QuotasAltered{AlteredCount: uint64(len(changes))}
}

// DescribeNative answers DescribeQuotas: with no entities, the settings that the
// protocol can express; otherwise what is in force for each user and client id.
func (t *Table) DescribeNative(ctx context.Context, req *nativewire.DescribeQuotas) nativewire.Response {
	if err := t.state.Sync(ctx); err != nil {
		return nativewire.Errorf(nativewire.CodeUnavailable, "%v", err)
	}
	resp := new(nativewire.QuotasDescribed)
	if len(req.Entities) == 0 {
		settings := t.snapshot()
		for _, e := range sortedEntities(settings) {
			for i, p := range e {
				if quotas := nativeRates(settings[e]); p.present && e.size() == 1 && len(quotas) > 0 {
					resp.Entries = append(resp.Entries, nativewire.QuotaEntry{
						EntityType: typeNames[i], EntityName: nativewire.Option[string]{Value: p.name, Valid: p.named}, Quotas: quotas,
					})
				}
			}
		}
	}
	for _, asked := range req.Entities {
		p := part{true, asked.EntityName.Valid, asked.EntityName.Value}
		switch asked.EntityType {
		case typeNames[userType]:
			resp.Entries = append(resp.Entries, t.inForce(asked, precedence(p, named(""))))
		case typeNames[clientType]:
			resp.Entries = append(resp.Entries, t.inForce(asked, []entity{{clientType: p}, {clientType: byDefault}, {fallbackType: byDefault}}))
		}
	}
	return resp
}

func (t *Table) inForce(asked nativewire.QuotaEntity, candidates []entity) nativewire.QuotaEntry {
	t.mu.Lock()
	defer t.mu.Unlock()
	var r rates
	for _, k := range nativeKinds {
		_, rate := t.firstLocked(k, candidates)
		r[k] = cmp.Or(rate, unlimited)
	}
	return nativewire.QuotaEntry{EntityType: asked.EntityType, EntityName: asked.EntityName, Quotas: nativeRates(r)}
}

func nativeRates(r rates) map[string]uint64 {
	quotas := map[string]uint64{}
	for _, k := range nativeKinds {
		if r[k] >= unlimited {
			quotas[k.Native()] = math.MaxUint64
		} else if r[k] > 0 {
			quotas[k.Native()] = uint64(r[k])
		}
	}
	return quotas
}
