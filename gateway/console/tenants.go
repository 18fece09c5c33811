package console

import (
	"context"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/tenancy"
)

// resource is a tenant or a member, with the configs that package tenancy lists.
type resource struct {
	Name    string            `json:"name"`
	Configs map[string]string `json:"configs"`
}

func (r resource) name() string { return r.Name }

func listTenants(r *http.Request, v Viewer) (any, error) {
	tenants, err := describeResources(r.Context(), v, tenancy.Tenant, "")
	return pageOf(r, tenants, resource.name), err
}

func describeTenant(r *http.Request, v Viewer) (any, error) {
	name := r.URL.Query().Get("name")
	tenants, err := describeResources(r.Context(), v, tenancy.Tenant, name)
	if err != nil {
		return nil, err
	}
	if name == "" || len(tenants) == 0 {
		return nil, fail(http.StatusNotFound, "There is no tenant %.300q.", name)
	}
	return tenants[0], nil
}

func listMembers(r *http.Request, v Viewer) (any, error) {
	members, err := describeResources(r.Context(), v, tenancy.Member, "")
	tenant := r.URL.Query().Get("name")
	members = slices.DeleteFunc(members, func(m resource) bool { return m.Configs[tenancy.InTenant] != tenant })
	return pageOf(r, members, resource.name), err
}

// describeResources returns the one of a name, if there is one, or for "" all of that type.
func describeResources(ctx context.Context, v Viewer, kind kmsg.ConfigResourceType, name string) (found []resource, err error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}
	var result engine.Result
	err = v.WithEngine(func(c *engine.Client) (err error) {
		result, err = c.Send(ctx, &engine.Request{Body: req})
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, entry := range result.Response.(*kmsg.DescribeConfigsResponse).Resources {
		if entry.ErrorCode == kerr.ResourceNotFound.Code {
			continue
		}
		if err := kerr.ErrorForCode(entry.ErrorCode); err != nil {
			return nil, refusal(err, orEmpty(entry.ErrorMessage), "see tenants, which needs the right DESCRIBE on the cluster")
		}
		configs := map[string]string{}
		for _, c := range entry.Configs {
			configs[c.Name] = orEmpty(c.Value)
		}
		found = append(found, resource{entry.ResourceName, configs})
	}
	return found, nil
}
