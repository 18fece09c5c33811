package api

import "github.com/twmb/franz-go/pkg/kmsg"

var apiVersions = Row{
	size:   small,
	refuse: atTop(func(resp *kmsg.ApiVersionsResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var saslHandshake = Row{
	size:   ordinary,
	refuse: atTop(func(resp *kmsg.SASLHandshakeResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var saslAuthenticate = Row{
	MayWait: true,
	size:    ordinary,
	refuse: atTop(func(resp *kmsg.SASLAuthenticateResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

// The names in ACLs are patterns, which may be prefixes or "*".
var describeACLs = Row{
	size: ordinary,
	inRequest: names(func(req *kmsg.DescribeACLsRequest, visit Visitor) {
		visit(Name{Kind: req.ResourceType, Text: req.ResourceName})
	}),
	inReply: names(func(resp *kmsg.DescribeACLsResponse, visit Visitor) {
		for i := range resp.Resources {
			a := &resp.Resources[i]
			visit(Name{Kind: a.ResourceType, Text: &a.ResourceName})
		}
	}),
	refuse: atTop(func(resp *kmsg.DescribeACLsResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

var createACLs = Row{
	MayWait: true,
	size:    ordinary,
	inRequest: names(func(req *kmsg.CreateACLsRequest, visit Visitor) {
		for i := range req.Creations {
			a := &req.Creations[i]
			visit(Name{Kind: a.ResourceType, Text: &a.ResourceName})
		}
	}),
	refuse: writes(func(req *kmsg.CreateACLsRequest, resp *kmsg.CreateACLsResponse, why Refusal) {
		for range req.Creations {
			resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: why.Code, ErrorMessage: why.Message})
		}
	}),
}

var deleteACLs = Row{
	MayWait: true,
	size:    ordinary,
	inRequest: names(func(req *kmsg.DeleteACLsRequest, visit Visitor) {
		for i := range req.Filters {
			a := &req.Filters[i]
			visit(Name{Kind: a.ResourceType, Text: a.ResourceName})
		}
	}),
	inReply: names(func(resp *kmsg.DeleteACLsResponse, visit Visitor) {
		for i := range resp.Results {
			r := &resp.Results[i]
			for j := range r.MatchingACLs {
				a := &r.MatchingACLs[j]
				visit(Name{Kind: a.ResourceType, Text: &a.ResourceName})
			}
		}
	}),
	refuse: writes(func(req *kmsg.DeleteACLsRequest, resp *kmsg.DeleteACLsResponse, why Refusal) {
		for range req.Filters {
			resp.Results = append(resp.Results, kmsg.DeleteACLsResponseResult{ErrorCode: why.Code, ErrorMessage: why.Message})
		}
	}),
}

var describeUsers = Row{
	size: ordinary,
	inRequest: names(func(req *kmsg.DescribeUserSCRAMCredentialsRequest, visit Visitor) {
		for i := range req.Users {
			u := &req.Users[i]
			visit(user(&u.Name))
		}
	}),
	inReply: names(func(resp *kmsg.DescribeUserSCRAMCredentialsResponse, visit Visitor) {
		for i := range resp.Results {
			r := &resp.Results[i]
			visit(user(&r.User))
		}
	}),
	refuse: writes(func(req *kmsg.DescribeUserSCRAMCredentialsRequest, resp *kmsg.DescribeUserSCRAMCredentialsResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
		for range req.Users {
			resp.Results = append(resp.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: why.Code, ErrorMessage: why.Message})
		}
	}),
}

var alterUsers = Row{
	MayWait: true,
	size:    ordinary,
	inRequest: names(func(req *kmsg.AlterUserSCRAMCredentialsRequest, visit Visitor) {
		for i := range req.Deletions {
			u := &req.Deletions[i]
			visit(user(&u.Name))
		}
		for i := range req.Upsertions {
			u := &req.Upsertions[i]
			visit(user(&u.Name))
		}
	}),
	inReply: names(func(resp *kmsg.AlterUserSCRAMCredentialsResponse, visit Visitor) {
		for i := range resp.Results {
			r := &resp.Results[i]
			visit(user(&r.User))
		}
	}),
	refuse: writes(func(req *kmsg.AlterUserSCRAMCredentialsRequest, resp *kmsg.AlterUserSCRAMCredentialsResponse, why Refusal) {
		seen := map[string]bool{}
		refuse := func(name string) {
			if !seen[name] {
				seen[name] = true
				resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: name, ErrorCode: why.Code, ErrorMessage: why.Message})
			}
		}
		for _, u := range req.Deletions {
			refuse(u.Name)
		}
		for _, u := range req.Upsertions {
			refuse(u.Name)
		}
	}),
}

var describeQuotas = Row{
	size: ordinary,
	inRequest: names(func(req *kmsg.DescribeClientQuotasRequest, visit Visitor) {
		for _, c := range req.Components {
			visitEntity(visit, c.EntityType, c.Match)
		}
	}),
	inReply: names(func(resp *kmsg.DescribeClientQuotasResponse, visit Visitor) {
		for i := range resp.Entries {
			entry := &resp.Entries[i]
			for j := range entry.Entity {
				e := &entry.Entity[j]
				visitEntity(visit, e.Type, e.Name)
			}
		}
	}),
	refuse: atTop(func(resp *kmsg.DescribeClientQuotasResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

var alterQuotas = Row{
	MayWait: true,
	size:    ordinary,
	inRequest: names(func(req *kmsg.AlterClientQuotasRequest, visit Visitor) {
		for i := range req.Entries {
			entry := &req.Entries[i]
			for j := range entry.Entity {
				e := &entry.Entity[j]
				visitEntity(visit, e.Type, e.Name)
			}
		}
	}),
	inReply: names(func(resp *kmsg.AlterClientQuotasResponse, visit Visitor) {
		for i := range resp.Entries {
			entry := &resp.Entries[i]
			for j := range entry.Entity {
				e := &entry.Entity[j]
				visitEntity(visit, e.Type, e.Name)
			}
		}
	}),
	refuse: writes(func(req *kmsg.AlterClientQuotasRequest, resp *kmsg.AlterClientQuotasResponse, why Refusal) {
		for _, entry := range req.Entries {
			entity := mapped(entry.Entity, func(e kmsg.AlterClientQuotasRequestEntryEntity) kmsg.AlterClientQuotasResponseEntryEntity {
				return kmsg.AlterClientQuotasResponseEntryEntity(e)
			})
			resp.Entries = append(resp.Entries, kmsg.AlterClientQuotasResponseEntry{ErrorCode: why.Code, ErrorMessage: why.Message, Entity: entity})
		}
	}),
}

// visitEntity passes over the client ids and addresses that quotas are set on.
func visitEntity(visit Visitor, entityType string, name *string) {
	switch entityType {
	case "user":
		visit(user(name))
	case "consumer-group":
		visit(group(name))
	}
}
