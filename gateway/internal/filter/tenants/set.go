package tenants

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/tenancy"
)

// prefixEnding is what follows a tenant's name in its prefix.
var prefixEnding = regexp.MustCompile(`^(-[0-9]{1,9})?\.$`)

func noSuchTenant(name string) error {
	return refusal.New(kerr.ResourceNotFound, "there is no tenant %.100q", name)
}

func (m *manager) alterTenant(ctx context.Context, c change) error {
	deleted, err := c.flag(tenancy.Deleted)
	switch {
	case err != nil:
		return err
	case deleted == nil:
		return m.setTenant(ctx, c)
	case !*deleted || len(c.configs) > 1:
		return refusal.Invalid("%s can only be set to true, and alone", tenancy.Deleted)
	}
	return m.deleteTenant(ctx, c)
}

// setTenant creates a tenant or changes its settings.
func (m *manager) setTenant(ctx context.Context, c change) error {
	if err := tenancy.CheckName(c.name); err != nil {
		return refusal.Invalid("%v", err)
	}
	if err := m.State.Sync(ctx); err != nil {
		return err
	}
	prefix := c.configs[tenancy.Prefix]
	delete(c.configs, tenancy.Prefix)
	var inEngine prefixes
	if m.Tenants.Named(c.name) == nil {
		var err error
		if inEngine, err = m.prefixesInEngine(ctx); err != nil {
			return err
		}
	}
	return m.update(ctx, c, func(tx *state.Txn) error {
		record, err := m.recordToChange(c.name, prefix, inEngine)
		if err != nil {
			return err
		}
		if record.Settings, err = m.changedSettings(record.Settings, c); err != nil {
			return err
		}
		tenant.Put(tx, c.name, record)
		return nil
	})
}

// recordToChange returns a tenant's record, or a new one. inEngine is nil if the tenant existed a
// moment ago, and wanted is nil if any prefix will do.
func (m *manager) recordToChange(name string, wanted *string, inEngine prefixes) (tenant.Record, error) {
	existing := m.Tenants.Named(name)
	switch {
	case existing.Deleted() || existing == nil && inEngine == nil:
		return tenant.Record{}, refusal.New(kerr.PolicyViolation, "the tenant %s is being deleted; if that does not end, delete it again", name)
	case existing != nil && wanted != nil && *wanted != existing.Prefix():
		return tenant.Record{}, refusal.Invalid("the tenant %s has the prefix %q, which cannot change", name, existing.Prefix())
	case existing != nil:
		return *existing.Record(), nil
	case m.Tenants.Len() >= tenant.MaxTenants:
		m.Tenants.Limit.Refused()
		return tenant.Record{}, refusal.New(kerr.PolicyViolation, "there are already %d tenants, which is the limit", tenant.MaxTenants)
	}
	inState := m.prefixesInState()
	prefix := name + "."
	for n := 2; inEngine[prefix] || inState[prefix]; n++ {
		prefix = fmt.Sprintf("%s-%d.", name, n)
	}
	switch {
	case wanted == nil:
		return tenant.Record{Prefix: prefix}, nil
	case !strings.HasPrefix(*wanted, name) || !prefixEnding.MatchString((*wanted)[len(name):]):
		return tenant.Record{}, refusal.Invalid("a tenant's prefix is like %q or %q, and %.100q is not", name+".", name+"-2.", *wanted)
	case inEngine[*wanted] || inState[*wanted]:
		return tenant.Record{}, refusal.Invalid("other names start with the prefix %q already; %q is free", *wanted, prefix)
	}
	return tenant.Record{Prefix: *wanted}, nil
}

func (m *manager) changedSettings(old map[string]string, c change) (map[string]string, error) {
	settings := map[string]string{}
	maps.Copy(settings, old)
	for name, value := range c.configs {
		if m.Settings.Check == nil {
			return nil, refusal.New(kerr.InvalidConfig, "a tenant has no setting %.100q", name)
		}
		delete(settings, name)
		if value != nil {
			settings[name] = *value
		}
	}
	if m.Settings.Check == nil {
		return settings, nil
	}
	return settings, m.Settings.Check(settings)
}
