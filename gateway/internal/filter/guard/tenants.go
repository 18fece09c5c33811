package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/tenancy"
)

// A member's rights to the cluster are rights to its tenant. This file has the rules
// for the requests that could reach further with those.

// sharedCluster asks for a right to what all tenants share, which no member has.
func (c check) sharedCluster(op kmsg.ACLOperation) int16 {
	if c.rights.Tenant() == nil {
		return c.cluster(op)
	}
	c.session.guard.options.OnDenial(c.rights, op, api.Cluster, acl.ClusterName)
	return kerr.ClusterAuthorizationFailed.Code
}

// configs asks for describeConfigs or alterConfigs on something other than a topic or a group.
func (c check) configs(op kmsg.ACLOperation, of kmsg.ConfigResourceType) int16 {
	// Tenants and their members take the rights that users do, since they give as much.
	likeUsers := describe
	if op == alterConfigs {
		likeUsers = alter
	}
	switch {
	case of == fault.Resource: // A member's faults hit only its tenant.
		return c.cluster(alter)
	case of == tenancy.Member, of == tenancy.Tenant && op == describeConfigs:
		return c.cluster(likeUsers)
	case of == tenancy.Tenant, of == tenancy.UserLimits:
		return c.sharedCluster(likeUsers)
	case of == kmsg.ConfigResourceTypeBroker && op == describeConfigs: // Frameworks read their defaults there.
		return c.cluster(op)
	}
	return c.sharedCluster(op)
}

// asksOnlyForCaller reports whether a client asks who it is, which takes no right.
func asksOnlyForCaller(body kmsg.Request) bool {
	req, ok := body.(*kmsg.DescribeConfigsRequest)
	return ok && len(req.Resources) == 1 && req.Resources[0].ResourceType == tenancy.Member &&
		slices.Equal(req.Resources[0].ConfigNames, []string{tenancy.Caller})
}

// topicName returns the name of a topic id. To a member, another's topic is one that does not exist.
func (c check) topicName(id api.TopicID) (name string, known bool) {
	name, known = c.session.guard.names.Name(id)
	if !known || !c.rights.Tenant().Holds(name) {
		return "", false
	}
	return name, true
}

// foreignTopic reports whether an id is that of a topic outside the user's tenant.
func (c check) foreignTopic(id api.TopicID) bool {
	name, known := c.session.guard.names.Name(id)
	return known && !c.rights.Tenant().Holds(name)
}

// ownsEntity reports whether a part of a quota's entity makes it the tenant's. Defaults,
// client ids and addresses are shared with others.
func (c check) ownsEntity(entityType string, name *string) bool {
	return (entityType == "user" || entityType == "consumer-group") && name != nil && c.rights.Tenant().Holds(*name)
}

func (c check) alterQuotas(req *kmsg.AlterClientQuotasRequest) {
	for _, entry := range req.Entries {
		own := slices.ContainsFunc(entry.Entity, func(e kmsg.AlterClientQuotasRequestEntryEntity) bool { return c.ownsEntity(e.Type, e.Name) })
		if !own && c.rights.Tenant() != nil {
			why := api.Refusal{Code: c.sharedCluster(alterConfigs), Message: new("in a tenant, a quota must name a user or a consumer group")}
			c.answer(c.row.Refuse(req, why))
			return
		}
	}
	c.pass()
}

func (c check) describeQuotas() {
	passAndAmend(c, c.request.Body, func(resp *kmsg.DescribeClientQuotasResponse) {
		if c.rights.Tenant() == nil {
			return
		}
		resp.Entries = slices.DeleteFunc(resp.Entries, func(entry kmsg.DescribeClientQuotasResponseEntry) bool {
			return !slices.ContainsFunc(entry.Entity, func(e kmsg.DescribeClientQuotasResponseEntryEntity) bool { return c.ownsEntity(e.Type, e.Name) })
		})
	})
}
