package native

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/nativewire"
)

// manageQuotas needs the rights that Kafka's requests for the same job do. It may block.
func (h *handler) manageQuotas(req nativewire.Request) nativewire.Response {
	rights := h.Client.Principal().Rights
	op := kmsg.ACLOperationDescribeConfigs
	alter, alters := req.(*nativewire.AlterQuotas)
	if alters {
		op = kmsg.ACLOperationAlterConfigs
	}
	switch {
	case !rights.Cluster(op):
		h.Backend.ReportDenial(rights, op, kmsg.ACLResourceTypeCluster, acl.ClusterName)
		return nativewire.Errorf(nativewire.CodeAuthorizationFailed, "this needs the right %v on the cluster", op)
	case alters:
		return h.Backend.Quotas.AlterNative(context.Background(), alter)
	}
	return h.Backend.Quotas.DescribeNative(h.Context, req.(*nativewire.DescribeQuotas))
}
