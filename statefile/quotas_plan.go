package statefile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// wantedQuotas returns the file's under the names that the server will keep them: it takes
// the short name of a member whom the operator has added for that member.
func (p *Plan) wantedQuotas() map[entity]*quota {
	fullNames := map[string]string{}
	for name, want := range p.file.users.sorted() {
		home := tenantOf(p.tenantsByPrefix, name)
		if home != nil && p.have.users[name] == nil && !want.addedByOwner {
			short := strings.TrimPrefix(name, home.prefix)
			fullNames[short] = cmp.Or(fullNames[short], name)
		}
	}
	for name, have := range p.have.users {
		if have.isMember && !have.addedByOwner {
			fullNames[have.login] = name
		}
	}
	wanted := map[entity]*quota{}
	for _, e := range slices.SortedFunc(maps.Keys(p.file.quotas), entity.compare) {
		want, name := p.file.quotas[e], e[userPart].name
		if p.file.users[name] == nil && p.have.users[name] == nil && p.have.quotas[e] == nil {
			e[userPart].name = cmp.Or(fullNames[name], name)
		}
		if other := wanted[e]; other != nil {
			p.addf(want.line, "the quotas of %q are on line %d too", e, other.line)
		}
		wanted[e] = want
	}
	return wanted
}

// quotaChange is a request's entry, with what the file says. That is zero for a deletion.
type quotaChange struct {
	entity  entity
	changed edits
	want    quota
}

func (p *Plan) planQuotas(ctx context.Context) error {
	p.quotas = p.wantedQuotas()
	var changes []quotaChange
	for _, e := range slices.SortedFunc(maps.Keys(p.quotas), entity.compare) {
		action, have := Update, p.have.quotas[e]
		if have == nil {
			action, have = Create, new(quota)
		}
		if changed := editsBetween(have.rates, p.quotas[e].rates); len(changed) > 0 {
			p.change(action, "quota", e.String(), describeEdits(have.rates, changed)...)
			changes = append(changes, quotaChange{e, changed, *p.quotas[e]})
		}
	}
	return p.alterQuotas(ctx, changes)
}

func (p *Plan) pruneQuotas(ctx context.Context) error {
	var changes []quotaChange
	for _, e := range slices.SortedFunc(maps.Keys(p.have.quotas), entity.compare) {
		if p.quotas[e] == nil {
			p.change(Delete, "quota", e.String())
			changes = append(changes, quotaChange{entity: e, changed: editsBetween(p.have.quotas[e].rates, nil)})
		}
	}
	return p.alterQuotas(ctx, changes)
}

func (p *Plan) alterQuotas(ctx context.Context, changes []quotaChange) error {
	return p.validateThen(ctx, func(ctx context.Context, validateOnly bool) error {
		for batch := range slices.Chunk(changes, batchSize) {
			req := &kmsg.AlterClientQuotasRequest{ValidateOnly: validateOnly}
			for _, c := range batch {
				req.Entries = append(req.Entries, c.entry())
			}
			resp, err := req.RequestWith(ctx, p.have.Kafka)
			if err != nil {
				return err
			}
			for i, result := range resp.Entries {
				if err := refusalOf(result.ErrorCode, result.ErrorMessage); err != nil {
					p.addf(blame(err, batch[i].want.rates, batch[i].want.line), "quotas of %q: %w", batch[i].entity, err)
				}
			}
		}
		return nil
	})
}

func (c quotaChange) entry() (entry kmsg.AlterClientQuotasRequestEntry) {
	for i, part := range c.entity {
		if part.name != "" {
			entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: entityParts[i].kafka, Name: &part.name})
		} else if part.present {
			entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: entityParts[i].kafka})
		}
	}
	for key, value := range c.changed.sorted() {
		op := kmsg.AlterClientQuotasRequestEntryOp{Key: key, Remove: value == nil}
		if value != nil {
			op.Value, _ = strconv.ParseFloat(*value, 64) // formatRate has written it.
		}
		entry.Ops = append(entry.Ops, op)
	}
	return entry
}
