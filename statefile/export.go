package statefile

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/topicrules"
	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/registry"
)

// Export returns a file that describes a server, and notes on what the caller may not see.
// The same state always gives the same file, and no secret is in it.
func Export(ctx context.Context, server Server) (file []byte, notes []string, _ error) {
	s, err := takeSnapshot(ctx, server, func(string) bool { return true })
	if err != nil {
		return nil, nil, err
	}
	e := exporter{snapshot: s, catalog: new(catalog)}
	notes = s.unseen()
	if server.Registry != nil {
		if e.catalog, err = loadCatalog(ctx, server.Registry); err != nil {
			return nil, nil, err
		}
		if e.configs, err = e.catalog.configs(ctx, s.tenantsByPrefix); err != nil {
			return nil, nil, err
		}
	}
	e.WriteString("# The state of a Sluice server. \"sluice apply FILE\" makes a server match it.\n")
	for _, note := range notes {
		e.WriteString("# " + note + "\n")
	}
	e.writeTenants()
	e.writeTopics()
	e.writeUsers()
	e.writeACLs()
	e.writeQuotas()
	e.writeSchemas()
	return e.Bytes(), notes, e.err
}

type exporter struct {
	bytes.Buffer
	*snapshot
	catalog *catalog
	configs byName[registry.Config]
	err     error
}

func (e *exporter) start(kind string) { e.WriteString("\n[[" + kind + "]]\n") }

// put writes a key, unless its value is zero. The TOML library does all the quoting.
func (e *exporter) put(key string, value any) {
	if reflect.ValueOf(value).IsZero() {
		return
	}
	encoder := toml.NewEncoder(e).SetTablesInline(true)
	e.err = cmp.Or(e.err, encoder.Encode(map[string]any{key: value}))
}

// putName writes a name as its tenant's members know it.
func (e *exporter) putName(key, full string) {
	e.put(key, e.short(full))
	if home := e.tenantsByPrefix[prefixOf(e.tenantsByPrefix, full)]; home != nil && home.prefix != "" {
		e.put("tenant", home.name)
	}
}

func (e *exporter) short(full string) string {
	name := nameOf(full)
	return strings.TrimSuffix(full, name) + strings.TrimPrefix(name, prefixOf(e.tenantsByPrefix, full))
}

// putSettings writes a table, which must come last in its entry.
func (e *exporter) putSettings(table string, all settings) {
	if len(all) > 0 {
		e.WriteString("[" + table + "]\n")
	}
	for name, s := range all.sorted() {
		e.putSetting(name, s.value)
	}
}

// putSetting writes numbers and booleans without quotes, where they read back the same.
func (e *exporter) putSetting(name, text string) {
	whole, _ := strconv.ParseInt(text, 10, 64)
	fraction, _ := strconv.ParseFloat(text, 64)
	var value any = text
	for _, bare := range []any{whole, fraction, true, false} {
		if read, _ := settingText(name, bare); read == text {
			value = bare
			break
		}
	}
	e.err = cmp.Or(e.err, toml.NewEncoder(e).Encode(map[string]any{name: value}))
}

func (e *exporter) writeTenants() {
	exempt := e.exemptTenants()
	for name, t := range e.tenants.sorted() {
		e.start("tenants")
		e.put("name", name)
		if t.prefix != usualPrefix(name) {
			e.put("prefix", t.prefix)
		}
		e.put("exempt_contents", exempt[t])
		e.putSettings("tenants.limits", t.limits.settings)
	}
}

// exemptTenants finds those whose contents are older than their limits, and could not be made as they are under those.
func (e *exporter) exemptTenants() map[*tenant]bool {
	exempt, partitions := map[*tenant]bool{}, map[*tenant]int{}
	for name, t := range e.topics {
		home := tenantOf(e.tenantsByPrefix, name)
		if home == nil || t.internal {
			continue
		}
		partitions[home] += int(t.partitions)
		home.limits.breaches(strings.TrimPrefix(name, home.prefix), t, nil, func(int, *topicrules.Breach) { exempt[home] = true })
		for _, config := range home.limits.rules.Configs() {
			_, isImposed := home.limits.imposed(t, config)
			if _, isSet := t.configs[config]; isImposed && !isSet {
				exempt[home] = true
			}
		}
	}
	for _, t := range e.tenants {
		if t.limits.exceeded(tenancy.Partitions, partitions[t]) || t.limits.exceeded(tenancy.Schemas, e.catalog.countIn(t)) {
			exempt[t] = true
		}
	}
	return exempt
}

func (e *exporter) writeTopics() {
	for name, t := range e.topics.sorted() {
		if t.internal || t.hidden != nil {
			continue
		}
		e.start("topics")
		e.putName("name", name)
		e.put("partitions", t.partitions)
		// A file from one machine is not to leave a cluster's topics without replicas.
		if t.replicas > 1 {
			e.put("replication_factor", t.replicas)
		}
		e.putSettings("topics.config", t.configs)
	}
}

func (e *exporter) writeUsers() {
	for name, u := range e.users.sorted() {
		e.start("users")
		e.putName("name", name)
		e.put("owner", u.owner)
		e.put("added_by_owner", u.addedByOwner)
		e.put("no_password", len(u.mechanisms) == 0)
		e.putSettings("users.limits", u.limits.settings)
	}
}

// writeACLs has one entry for those that differ only in their operations.
func (e *exporter) writeACLs() {
	all := slices.SortedFunc(maps.Keys(e.acls), acl.compare)
	for len(all) > 0 {
		a := all[0]
		var operations []string
		for ; len(all) > 0; all = all[1:] {
			if a.operation = all[0].operation; a != all[0] {
				break
			}
			operations = append(operations, operationNames[a.operation])
		}
		e.start("acls")
		e.put("principal", a.principal)
		if a.resource == kmsg.ACLResourceTypeCluster {
			e.put("cluster", true)
		} else {
			e.put(resourceKeys[a.resource], a.name)
		}
		e.put("prefix", a.prefix)
		e.put("operations", operations)
		e.put("deny", a.deny)
		if a.host != wildcard {
			e.put("host", a.host)
		}
	}
}

func (e *exporter) writeQuotas() {
	for _, who := range slices.SortedFunc(maps.Keys(e.quotas), entity.compare) {
		e.start("quotas")
		for i, part := range who {
			e.put(entityParts[i].named, part.name)
			e.put(entityParts[i].byDefault, part.present && part.name == "")
		}
		for key, rate := range e.quotas[who].rates.sorted() {
			e.putSetting(key, rate.value)
		}
	}
}
