package tenants

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/tenancy"
)

// describeSalts tells nothing that a client cannot learn by starting to log in.
func (m *manager) describeSalts(name string) ([]description, error) {
	shared, sharedErr := json.Marshal(m.Users.Salts(name))
	own, ownErr := json.Marshal(m.Users.SaltsOfLogin(name))
	facts := map[string]string{tenancy.Salts: string(shared), tenancy.OwnSalts: string(own)}
	return []description{{name: name, facts: facts}}, errors.Join(sharedErr, ownErr)
}

func (m *manager) describeCaller(who *filter.Principal) ([]description, error) {
	short, _ := who.Tenant.Short(who.Name)
	self, err := json.Marshal(tenancy.Self{
		User: short, Tenant: who.Tenant.Name(), Principals: who.Rights.Principals(), Server: m.Server, TopicRules: topicRules(who.Tenant),
		MayAlter: who.Rights.Cluster(kmsg.ACLOperationAlter), MayAlterConfigs: who.Rights.Cluster(kmsg.ACLOperationAlterConfigs),
	})
	return []description{{facts: map[string]string{tenancy.Caller: string(self)}}}, err
}

func topicRules(home *tenant.Tenant) map[string]string {
	if home == nil {
		return nil
	}
	rules := maps.Clone(home.Record().Settings)
	maps.DeleteFunc(rules, func(key, _ string) bool {
		return !strings.HasPrefix(key, tenancy.TopicRule) && !strings.HasPrefix(key, tenancy.TopicDefault)
	})
	return rules
}

// checkPassword lets a tool tell whether a password has changed without setting it, or failing a login.
func (m *manager) checkPassword(ctx context.Context, from netip.Addr, c change) error {
	var digests map[string][]byte
	if !c.validateOnly || len(c.configs) > 1 || json.Unmarshal([]byte(*c.configs[tenancy.PasswordDigests]), &digests) != nil {
		return refusal.Invalid("%s is a JSON object that can only be validated, and alone", tenancy.PasswordDigests)
	}
	err := m.Users.CompareKeys(ctx, from, c.name, digests)
	switch {
	case errors.Is(err, auth.ErrFailed):
		return refusal.New(kerr.UnacceptableCredential, "that is not the user's password")
	case errors.Is(err, auth.ErrTooManyAttempts):
		return refusal.New(kerr.PolicyViolation, "%v", err)
	}
	return err
}
