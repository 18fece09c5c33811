package auditing

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/gateway/internal/audit"
	"github.com/sluice/sluice/gateway/internal/filter"
)

// RecordWrite records a person's attempt to write one record, to a topic of that full name. The
// filter cannot, since it lets every Produce pass. It needs only Trail and Tenants, and it blocks.
func (o *Options) RecordWrite(client *filter.Client, clientID, topic string, partition int32, offset int64, failure error) {
	if o.Trail == nil {
		return
	}
	d, result := details{"partition": fmt.Sprint(partition)}, outcome{}
	switch refusal, isRefusal := errors.AsType[*kerr.Error](failure); {
	case failure == nil:
		d["offset"] = fmt.Sprint(offset)
	case isRefusal:
		result.code = refusal.Code
	default:
		result.code = kerr.NetworkException.Code
	}
	rep := &report{options: o, actor: audit.By(client, clientID), home: client.Tenant()}
	rep.add("record.write", "topic", topic, d, result)
	rep.record()
}
