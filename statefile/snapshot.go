package statefile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/tenancy"
)

// snapshot is what a server has, as far as the caller may see it.
type snapshot struct {
	Server
	self    tenancy.Self
	tenants byName[*tenant]
	// tenantsByPrefix has a member's own tenant under "".
	tenantsByPrefix map[string]*tenant
	topics          byName[*topic]
	users           byName[*user]
	acls            map[acl]bool
	quotas          map[entity]*quota
	// hidden holds why the caller may not list a kind of thing.
	hidden byName[error]
}

// The kinds of things that can be hidden.
const (
	kindTenants = "tenants"
	kindUsers   = "users"
	kindACLs    = "ACLs"
	kindQuotas  = "quotas"
)

// takeSnapshot reads all but the schemas, and the configs of the topics that are wanted.
func takeSnapshot(ctx context.Context, server Server, wanted func(topic string) bool) (*snapshot, error) {
	s := &snapshot{
		Server: server, tenants: byName[*tenant]{}, tenantsByPrefix: map[string]*tenant{}, topics: byName[*topic]{},
		users: byName[*user]{}, acls: map[acl]bool{}, quotas: map[entity]*quota{}, hidden: byName[error]{},
	}
	var err error
	if s.self, err = server.Self(ctx); err != nil {
		return nil, fmt.Errorf("this needs a Sluice server that knows state files: %w", err)
	}
	for _, part := range []struct {
		kind string
		load func(context.Context) error
	}{{kindTenants, s.loadTenants}, {kindUsers, s.loadUsers}, {kindACLs, s.loadACLs}, {kindQuotas, s.loadQuotas}} {
		err := part.load(ctx)
		switch {
		case isDenied(err):
			s.hidden[part.kind] = err
		case err != nil && !errors.Is(err, kerr.SecurityDisabled): // With logins off there are none.
			return nil, fmt.Errorf("list the %s: %w", part.kind, err)
		}
	}
	if err := s.loadTopics(ctx, wanted); err != nil {
		return nil, fmt.Errorf("list the topics: %w", err)
	}
	return s, nil
}

// Self asks the server who the caller is.
func (s Server) Self(ctx context.Context) (self tenancy.Self, _ error) {
	found, err := s.records(ctx, tenancy.Member, []string{""}, tenancy.Caller)
	if err == nil && json.Unmarshal([]byte(found[""].facts[tenancy.Caller]), &self) != nil {
		err = errors.New("this one is older")
	}
	return self, err
}

// tenantOf returns the tenant that a name is in, or nil.
func tenantOf(byPrefix map[string]*tenant, name string) *tenant {
	if own := byPrefix[""]; own != nil {
		return own
	}
	return byPrefix[tenancy.PrefixOf(name)]
}

// unseen says what the caller may not see, and so is neither exported nor pruned.
func (s *snapshot) unseen() (notes []string) {
	for _, kind := range slices.Sorted(maps.Keys(s.hidden)) {
		notes = append(notes, fmt.Sprintf("The %s are left out, since this login may not list them.", kind))
	}
	for name, t := range s.topics.sorted() {
		if t.hidden != nil {
			notes = append(notes, fmt.Sprintf("The topic %s is left out, since this login may not see its configs.", name))
		}
	}
	return notes
}
