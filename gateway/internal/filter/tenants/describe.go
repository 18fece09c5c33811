package tenants

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/tenancy"
)

// description is a tenant or a member. Its facts are the configs that cannot be set.
type description struct {
	name            string
	settings, facts map[string]string
}

// describe returns an entry for each thing that was asked for, or one with an error.
func (m *manager) describe(ctx context.Context, who *filter.Principal, asked kmsg.DescribeConfigsRequestResource) (entries []kmsg.DescribeConfigsResponseResource) {
	var found []description
	err := m.State.Sync(ctx)
	switch {
	case err != nil:
	case asked.ResourceType != tenancy.Member:
		found, err = m.describeTenants(ctx, who.Tenant, asked.ResourceName)
	case slices.Contains(asked.ConfigNames, tenancy.Salts):
		found, err = m.describeSalts(asked.ResourceName)
	case slices.Contains(asked.ConfigNames, tenancy.Caller):
		found, err = m.describeCaller(who)
	default:
		found, err = m.describeMembers(who.Tenant, asked.ResourceName)
	}
	if err != nil {
		failed := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		failed.ErrorCode, failed.ErrorMessage = refusal.Wire(err)
		return append(entries, failed)
	}
	for _, d := range found {
		configs := append(configsOf(d.settings, false), configsOf(d.facts, true)...)
		entries = append(entries, kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: d.name, Configs: configs})
	}
	return entries
}

func configsOf(values map[string]string, readOnly bool) (configs []kmsg.DescribeConfigsResponseResourceConfig) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		config := kmsg.NewDescribeConfigsResponseResourceConfig()
		config.Name, config.Value, config.ReadOnly = name, new(values[name]), readOnly
		configs = append(configs, config)
	}
	return configs
}

// chosen returns the tenant of a name, or for "" all, of those that a client in home may see.
func (m *manager) chosen(home *tenant.Tenant, name string) ([]*tenant.Tenant, error) {
	named := m.Tenants.Named(name)
	switch {
	case name == "" && home == nil:
		return m.Tenants.All(), nil
	case name == "":
		return []*tenant.Tenant{home}, nil
	case named == nil || home != nil && named != home:
		return nil, noSuchTenant(name)
	}
	return []*tenant.Tenant{named}, nil
}

func (m *manager) describeTenants(ctx context.Context, home *tenant.Tenant, name string) (found []description, err error) {
	tenants, err := m.chosen(home, name)
	if err != nil || len(tenants) == 0 {
		return nil, err
	}
	counts, err := m.countByPrefix(ctx)
	if err != nil {
		return nil, err
	}
	var more []map[string]string
	if m.Settings.Describe != nil {
		if more, err = m.Settings.Describe(ctx, tenants); err != nil {
			return nil, err
		}
	}
	for i, t := range tenants {
		facts := map[string]string{
			tenancy.Prefix:   t.Prefix(),
			tenancy.Deleted:  strconv.FormatBool(t.Deleted()),
			tenancy.Subjects: strconv.Itoa(m.Schemas.Tenant(t.Name()).SubjectCount()),
		}
		for kind, byPrefix := range counts {
			facts[kind] = strconv.Itoa(byPrefix[t.Prefix()])
		}
		if more != nil {
			maps.Copy(facts, more[i])
		}
		found = append(found, description{t.Name(), t.Record().Settings, facts})
	}
	return found, nil
}

// countByPrefix counts each kind of thing in one pass, however many tenants there are.
func (m *manager) countByPrefix(ctx context.Context) (map[string]map[string]int, error) {
	var c contents
	err := m.withAdmin(ctx, func(admin *kadm.Client) (err error) {
		c, err = listTopicsAndGroups(ctx, admin)
		return err
	})
	counts := map[string]map[string]int{}
	for kind, names := range map[string][]string{
		tenancy.Topics: c.topics, tenancy.Groups: c.groups, tenancy.Users: m.Tenants.Members(nil), tenancy.ACLs: m.ACLs.Grantees(),
	} {
		counts[kind] = map[string]int{}
		for _, name := range names {
			counts[kind][tenancy.PrefixOf(name)]++
		}
	}
	return counts, err
}
