package migrate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/internal/offsetstopic"
	"github.com/sluice/sluice/internal/tenancy"
)

// Tenants are part of the state, and their names are ordinary ones with a prefix, so
// they are copied like everything else. But a tenant of one side would take over
// whatever the other side has under its prefix.

const userKeys = "user/"

// side is the source or the cluster.
type side struct {
	// names are those of its topics, groups and users.
	names []string
	// tenants leads from a prefix to its tenant, and logins from a name to the user who logs in under it.
	tenants, logins map[string]string
}

func sideOf(names []string, entries []state.Entry) (side, error) {
	s := side{slices.Clone(names), map[string]string{}, map[string]string{}}
	for _, e := range entries {
		var stored struct{ Prefix, Login string }
		if strings.HasPrefix(e.Key, tenancy.StatePrefix) {
			if err := json.Unmarshal(e.Value, &stored); err != nil {
				return s, fmt.Errorf("key %q: %w", e.Key, err)
			}
		}
		if name, ok := strings.CutPrefix(e.Key, tenancy.RecordKeys); ok {
			s.tenants[stored.Prefix] = name
		} else if name, ok := strings.CutPrefix(e.Key, tenancy.MemberKeys); ok && stored.Login != "" {
			s.logins[stored.Login] = name
		} else if name, ok := strings.CutPrefix(e.Key, userKeys); ok {
			s.names, s.logins[name] = append(s.names, name), name
		}
	}
	return s, nil
}

// isTenantsOffsetsTopic is true of a topic that no cluster keeps up, so that a copy would show old commits for ever.
func (s side) isTenantsOffsetsTopic(topic string) bool {
	prefix, found := strings.CutSuffix(topic, offsetstopic.Name)
	return found && s.tenants[prefix] != ""
}

// takenOverBy lists the names that would come to belong to a tenant of the other side.
func (s side) takenOverBy(other side) (taken []string) {
	for _, name := range s.names {
		prefix := tenancy.PrefixOf(name)
		if owner := other.tenants[prefix]; owner != "" && owner != s.tenants[prefix] {
			taken = append(taken, fmt.Sprintf("%q", name))
		}
	}
	for prefix, name := range s.tenants {
		if owner := other.tenants[prefix]; owner != "" && owner != name {
			taken = append(taken, "the tenant "+name)
		}
	}
	slices.Sort(taken)
	return taken
}

// checkTenants comes before the state is copied.
func (m *migration) checkTenants(txn *state.Txn) error {
	var names []string
	for _, t := range m.source.topics {
		names = append(names, t.name)
	}
	for _, g := range m.source.groups {
		names = append(names, g.name)
	}
	source, err := sideOf(names, m.source.state)
	if err != nil {
		return err
	}
	cluster, err := sideOf(m.clusterNames, slices.Concat(txn.List(tenancy.StatePrefix), txn.List(userKeys)))
	if err != nil {
		return err
	}
	if taken := cluster.takenOverBy(source); len(taken) > 0 {
		return fmt.Errorf("the cluster has %s, which the source's tenants would take over; remove them there, or those tenants from the source", some(taken))
	}
	if taken := source.takenOverBy(cluster); len(taken) > 0 {
		return fmt.Errorf("the source has %s, which the cluster's tenants would take over; remove them from the source, or those tenants there", some(taken))
	}
	for login, user := range source.logins {
		if other := cluster.logins[login]; other != "" && other != user {
			return fmt.Errorf("%q logs in as %q in the source, and %q does in the cluster; delete one of them", user, login, other)
		}
	}
	return nil
}
