package statefile

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *snapshot) loadACLs(ctx context.Context) error {
	req := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	resp, err := req.RequestWith(ctx, s.Kafka)
	if err != nil {
		return err
	}
	for _, r := range resp.Resources {
		for _, a := range r.ACLs {
			s.acls[acl{
				principal: a.Principal, resource: r.ResourceType, name: r.ResourceName, host: a.Host, operation: a.Operation,
				prefix: r.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed, deny: a.PermissionType == kmsg.ACLPermissionTypeDeny,
			}] = true
		}
	}
	return refusalOf(resp.ErrorCode, resp.ErrorMessage)
}

func (p *Plan) planACLs(context.Context) error {
	missing := slices.DeleteFunc(slices.SortedFunc(maps.Keys(p.file.acls), acl.compare), func(a acl) bool { return p.have.acls[a] })
	for _, a := range missing {
		p.needAlter(p.file.acls[a], kindACLs)
		p.change(Create, "acl", a.principal, a.right())
	}
	for batch := range slices.Chunk(missing, batchSize) {
		req := kmsg.NewPtrCreateACLsRequest()
		for _, a := range batch {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: a.resource, ResourceName: a.name, ResourcePatternType: a.pattern(),
				Principal: a.principal, Host: a.host, Operation: a.operation, PermissionType: a.permission(),
			})
		}
		p.later(func(ctx context.Context) error {
			resp, err := req.RequestWith(ctx, p.have.Kafka)
			if err != nil {
				return err
			}
			for i, result := range resp.Results {
				if err := refusalOf(result.ErrorCode, result.ErrorMessage); err != nil {
					p.addf(p.file.acls[batch[i]], "ACL for %q: %w", batch[i].principal, err)
				}
			}
			return nil
		})
	}
	return nil
}

func (p *Plan) pruneACLs(context.Context) error {
	var doomed []acl
	for _, a := range slices.SortedFunc(maps.Keys(p.have.acls), acl.compare) {
		switch {
		case p.file.acls[a] != 0:
		case !a.deny && slices.Contains(p.have.self.Principals, a.principal):
			p.notef("The ACL for %s to %s is kept, since this login has its rights from it.", a.principal, a.right())
		default:
			doomed = append(doomed, a)
			p.needAlter(0, kindACLs)
			p.change(Delete, "acl", a.principal, a.right())
		}
	}
	for batch := range slices.Chunk(doomed, batchSize) {
		req := kmsg.NewPtrDeleteACLsRequest()
		for _, a := range batch {
			req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: a.resource, ResourceName: &a.name, ResourcePatternType: a.pattern(),
				Principal: &a.principal, Host: &a.host, Operation: a.operation, PermissionType: a.permission(),
			})
		}
		p.later(func(ctx context.Context) error {
			resp, err := req.RequestWith(ctx, p.have.Kafka)
			if err != nil {
				return err
			}
			for i, result := range resp.Results {
				if err := refusalOf(result.ErrorCode, result.ErrorMessage); err != nil {
					p.cannotDelete("ACL for")(batch[i].principal, err)
				}
			}
			return nil
		})
	}
	return nil
}
