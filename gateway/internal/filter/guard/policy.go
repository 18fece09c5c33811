package guard

import "github.com/twmb/franz-go/pkg/kmsg"

func (c check) describeACLs(*kmsg.DescribeACLsRequest) {
	gate(c, c.cluster(describe), func(resp *kmsg.DescribeACLsResponse, code int16) {
		resp.ErrorCode, resp.ErrorMessage = code, explain(code)
	})
}

func (c check) createACLs(req *kmsg.CreateACLsRequest) {
	gate(c, c.cluster(alter), func(resp *kmsg.CreateACLsResponse, code int16) {
		for range req.Creations {
			resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: code, ErrorMessage: explain(code)})
		}
	})
}

func (c check) deleteACLs(req *kmsg.DeleteACLsRequest) {
	gate(c, c.cluster(alter), func(resp *kmsg.DeleteACLsResponse, code int16) {
		for range req.Filters {
			resp.Results = append(resp.Results, kmsg.DeleteACLsResponseResult{ErrorCode: code, ErrorMessage: explain(code)})
		}
	})
}

func (c check) describeUsers(req *kmsg.DescribeUserSCRAMCredentialsRequest) {
	gate(c, c.cluster(describe), func(resp *kmsg.DescribeUserSCRAMCredentialsResponse, code int16) {
		resp.ErrorCode, resp.ErrorMessage = code, explain(code)
		for range req.Users {
			resp.Results = append(resp.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: code, ErrorMessage: explain(code)})
		}
	})
}

func (c check) alterUsers(req *kmsg.AlterUserSCRAMCredentialsRequest) {
	gate(c, c.cluster(alter), func(resp *kmsg.AlterUserSCRAMCredentialsResponse, code int16) {
		seen := map[string]bool{}
		refuse := func(user string) {
			if !seen[user] {
				seen[user] = true
				resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: code, ErrorMessage: explain(code)})
			}
		}
		for _, d := range req.Deletions {
			refuse(d.Name)
		}
		for _, u := range req.Upsertions {
			refuse(u.Name)
		}
	})
}

func (c check) describeQuotas(*kmsg.DescribeClientQuotasRequest) {
	gate(c, c.cluster(describeConfigs), func(resp *kmsg.DescribeClientQuotasResponse, code int16) {
		resp.ErrorCode, resp.ErrorMessage = code, explain(code)
	})
}

func (c check) alterQuotas(req *kmsg.AlterClientQuotasRequest) {
	gate(c, c.cluster(alterConfigs), func(resp *kmsg.AlterClientQuotasResponse, code int16) {
		for _, e := range req.Entries {
			resp.Entries = append(resp.Entries, kmsg.AlterClientQuotasResponseEntry{
				ErrorCode: code, ErrorMessage: explain(code),
				Entity: each(e.Entity, func(part kmsg.AlterClientQuotasRequestEntryEntity) kmsg.AlterClientQuotasResponseEntryEntity {
					return kmsg.AlterClientQuotasResponseEntryEntity(part)
				}),
			})
		}
	})
}
