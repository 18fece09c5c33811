package fault

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Resource is the config resource type of a fault, whose name is its id. The
	// empty name stands for all that the client may see.
	Resource kmsg.ConfigResourceType = 103
	// Config is its only config, and holds a Fault in JSON. Setting it adds
	// the fault, unless that id is there already. Deleting it clears the fault.
	Config = "fault"

	// ManagerID is a client id that no fault hits. Under it, a client
	// can still find the broker and clear a fault that matches everything.
	ManagerID = "sluice-fault"
)

// NewID returns an id for a fault. The client chooses it, so that a request which is sent twice adds one fault.
func NewID() string { return fmt.Sprintf("%08x", rand.Uint32()) }

// Refusal is a server's answer to a request that it did not carry out.
type Refusal struct {
	Code    *kerr.Error
	Message string
}

func (r *Refusal) Error() string { return r.Message }
func (r *Refusal) Unwrap() error { return r.Code }

func refusalOf(code int16, message *string) error {
	err := kerr.TypedErrorForCode(code)
	switch {
	case err == nil:
		return nil
	case err == kerr.ClusterAuthorizationFailed:
		return &Refusal{err, "faults need the right to alter the cluster"}
	case message == nil:
		return &Refusal{err, err.Error()}
	}
	return &Refusal{err, *message}
}

// Add adds a fault, and returns it as the server has it.
func Add(ctx context.Context, server kmsg.Requestor, f Fault) (Fault, error) {
	f.ID = NewID()
	encoded, err := json.Marshal(f)
	if err != nil {
		return f, err
	}
	if err := alter(ctx, server, f.ID, kmsg.IncrementalAlterConfigOpSet, new(string(encoded))); err != nil {
		return f, err
	}
	added, err := describe(ctx, server, f.ID)
	if len(added) == 0 { // Somebody may have cleared it already.
		return f, err
	}
	return added[0], nil
}

// List returns the faults, oldest first.
func List(ctx context.Context, server kmsg.Requestor) ([]Fault, error) {
	return describe(ctx, server, "")
}

// Clear ends one fault, or all for "".
func Clear(ctx context.Context, server kmsg.Requestor, id string) error {
	return alter(ctx, server, id, kmsg.IncrementalAlterConfigOpDelete, nil)
}

func alter(ctx context.Context, server kmsg.Requestor, id string, op kmsg.IncrementalAlterConfigOp, value *string) error {
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: Resource, ResourceName: id,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: Config, Op: op, Value: value}},
	}}
	resp, err := req.RequestWith(ctx, server)
	if err != nil {
		return err
	}
	if len(resp.Resources) != 1 {
		return fmt.Errorf("the server gave %d answers about one fault", len(resp.Resources))
	}
	return refusalOf(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
}

func describe(ctx context.Context, server kmsg.Requestor, id string) ([]Fault, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: Resource, ResourceName: id}}
	resp, err := req.RequestWith(ctx, server)
	if err != nil {
		return nil, err
	}
	faults := []Fault{}
	for _, entry := range resp.Resources {
		if err := refusalOf(entry.ErrorCode, entry.ErrorMessage); err != nil {
			return nil, err
		}
		for _, config := range entry.Configs {
			if config.Name != Config || config.Value == nil {
				continue
			}
			var f Fault
			if err := json.Unmarshal([]byte(*config.Value), &f); err != nil {
				return nil, fmt.Errorf("read a fault from the server: %w", err)
			}
			faults = append(faults, f)
		}
	}
	return faults, nil
}
