package faults

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/fault"
)

// manages reports whether a request is about faults. Such a request has one resource.
func manages(body kmsg.Request) bool {
	switch req := body.(type) {
	case *kmsg.DescribeConfigsRequest:
		return len(req.Resources) == 1 && req.Resources[0].ResourceType == fault.Resource
	case *kmsg.IncrementalAlterConfigsRequest:
		return len(req.Resources) == 1 && req.Resources[0].ResourceType == fault.Resource
	}
	return false
}

// Answer serves a request about faults, which it takes as authorized. It returns nil for any other.
func (t *Table) Answer(home *tenant.Tenant, body kmsg.Request) kmsg.Response {
	if !manages(body) {
		return nil
	}
	if req, ok := body.(*kmsg.DescribeConfigsRequest); ok {
		return t.describe(home, req)
	}
	req := body.(*kmsg.IncrementalAlterConfigsRequest)
	answer := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: fault.Resource, ResourceName: req.Resources[0].ResourceName}
	answer.ErrorCode, answer.ErrorMessage = refusal.Wire(t.alter(home, req))
	return &kmsg.IncrementalAlterConfigsResponse{Version: req.Version, Resources: []kmsg.IncrementalAlterConfigsResponseResource{answer}}
}

func (t *Table) describe(home *tenant.Tenant, req *kmsg.DescribeConfigsRequest) kmsg.Response {
	faults, err := t.List(home, req.Resources[0].ResourceName)
	if err != nil {
		code, message := refusal.Wire(err)
		return api.For(req).Refuse(req, api.Refusal{Code: code, Message: message})
	}
	resp := &kmsg.DescribeConfigsResponse{Version: req.Version}
	for _, f := range faults {
		encoded, _ := json.Marshal(f) // Its only float has been checked.
		resp.Resources = append(resp.Resources, kmsg.DescribeConfigsResponseResource{
			ResourceType: fault.Resource, ResourceName: f.ID,
			Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: fault.Config, Value: new(string(encoded))}},
		})
	}
	return resp
}

func (t *Table) alter(home *tenant.Tenant, req *kmsg.IncrementalAlterConfigsRequest) error {
	id, configs := req.Resources[0].ResourceName, req.Resources[0].Configs
	switch {
	case t == nil:
		return ErrOff
	case req.ValidateOnly || len(configs) != 1 || configs[0].Name != fault.Config:
		return refusal.Invalid("a request about a fault sets or deletes the config %q, and has no dry run", fault.Config)
	case configs[0].Op == kmsg.IncrementalAlterConfigOpDelete:
		return t.Clear(home, id)
	case configs[0].Op != kmsg.IncrementalAlterConfigOpSet || configs[0].Value == nil || id == "":
		return refusal.Invalid("a fault is added by setting %q under a new id", fault.Config)
	}
	var f fault.Fault
	if err := json.Unmarshal([]byte(*configs[0].Value), &f); err != nil {
		return refusal.Invalid("%v", err)
	}
	f.ID = id
	_, err := t.Add(home, f)
	return err
}
