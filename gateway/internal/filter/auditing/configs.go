package auditing

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/internal/audit"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/tenancy"
)

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|credential|auth|jaas|keystore|truststore|private|user.?info|api.?key|[._-]key$`)
	plainValue = regexp.MustCompile(`(?i)^(-?[0-9.]{1,20}|true|false)$`)
)

const unset = "(default)"

// configValue hides what could be a secret. A broker's plug-ins name their configs as
// they like, so of a broker's values only numbers and booleans are shown.
func configValue(of kmsg.ConfigResourceType, name string, value *string) string {
	switch {
	case value == nil:
		return unset
	case secretName.MatchString(name), of == kmsg.ConfigResourceTypeBroker && !plainValue.MatchString(*value):
		return "(hidden)"
	}
	return *value
}

func configKey(of kmsg.ConfigResourceType, name string) string { return fmt.Sprint(int(of), " ", name) }

func (r *report) alterConfigs(req *kmsg.AlterConfigsRequest, resp *kmsg.AlterConfigsResponse) {
	answers := outcomes{}
	for _, a := range resp.Resources {
		answers[configKey(a.ResourceType, a.ResourceName)] = outcome{a.ErrorCode, a.ErrorMessage}
	}
	for _, asked := range req.Resources {
		d := details{}
		for _, c := range asked.Configs {
			d[c.Name] = configValue(asked.ResourceType, c.Name, c.Value)
		}
		r.addConfigs("config.replace", asked.ResourceType, asked.ResourceName, d, answers)
	}
}

var listOperations = map[kmsg.IncrementalAlterConfigOp]string{
	kmsg.IncrementalAlterConfigOpAppend: "(append) ", kmsg.IncrementalAlterConfigOpSubtract: "(subtract) ",
}

func (r *report) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest, resp *kmsg.IncrementalAlterConfigsResponse) {
	answers := outcomes{}
	for _, a := range resp.Resources {
		answers[configKey(a.ResourceType, a.ResourceName)] = outcome{a.ErrorCode, a.ErrorMessage}
	}
	for _, asked := range req.Resources {
		if req.ValidateOnly {
			if comparesPassword(asked) {
				r.add("password.compare", "user", asked.ResourceName, nil, answers.of(configKey(asked.ResourceType, asked.ResourceName)))
			}
			continue
		}
		d := details{}
		for _, c := range asked.Configs {
			if c.Op == kmsg.IncrementalAlterConfigOpDelete {
				c.Value = nil
			}
			d[c.Name] = listOperations[c.Op] + configValue(asked.ResourceType, c.Name, c.Value)
		}
		r.addConfigs("config.alter", asked.ResourceType, asked.ResourceName, d, answers)
	}
}

func comparesPassword(asked kmsg.IncrementalAlterConfigsRequestResource) bool {
	return asked.ResourceType == tenancy.Member && slices.ContainsFunc(asked.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) bool {
		return c.Name == tenancy.PasswordDigests
	})
}

// addConfigs gives tenants, their members, users' limits and faults actions of their own,
// although they travel as configs.
func (r *report) addConfigs(action string, of kmsg.ConfigResourceType, name string, d details, answers outcomes) {
	o, tenants := answers.of(configKey(of, name)), r.options.Tenants
	switch of {
	case kmsg.ConfigResourceTypeTopic:
		r.add(action, "topic", name, d, o)
	case kmsg.ConfigResourceTypeGroupConfig:
		r.add(action, "group", name, d, o)
	case tenancy.Tenant:
		action = "tenant.set"
		if deletes(d) {
			action, d = "tenant.delete", nil
		}
		r.addFor(tenants.Named(name), action, "tenant", name, d, o)
		if last := &r.entries[len(r.entries)-1]; last.Tenant == "" && last.Result == audit.OK {
			last.Tenant = name // It is gone, and operators still search by it.
		}
	case tenancy.Member:
		r.addMember(name, d, o)
	case tenancy.UserLimits:
		r.addFor(nil, "limits.set", "user", name, d, o)
	case fault.Resource:
		r.addFault(name, d, o)
	default:
		r.addFor(nil, action, strings.ToLower(of.String()), name, d, o)
	}
}

// addFault tells a fault that is set from one that is deleted.
func (r *report) addFault(id string, d details, o outcome) {
	if d[fault.Config] == unset {
		r.addFor(nil, "fault.clear", "fault", cmp.Or(id, "(all)"), nil, o)
	} else {
		r.addFor(nil, "fault.add", "fault", id, d, o)
	}
}

func deletes(d details) bool { return d[tenancy.Deleted] == "true" }

// addMember takes a short name from an outsider who says which tenant is meant.
func (r *report) addMember(name string, d details, o outcome) {
	tenants := r.options.Tenants
	if home := tenants.Named(d[tenancy.InTenant]); r.home == nil && home != nil && !home.Holds(name) {
		name = home.Full(name)
	}
	if r.home == nil {
		name = tenants.AssignedName(name)
	}
	if deletes(d) {
		r.add("user.delete", "user", name, nil, o)
	} else {
		r.add("member.set", "user", name, d, o)
	}
}
