package http

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/gateway/internal/filter/auditing"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/nativewire"
)

// This file has the methods of console.Manager.

// throttledFor is how long after its last wait a budget still shows as throttled.
const throttledFor = 2 * time.Second

func (v viewer) May(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	who := v.client.Principal()
	if resource == kmsg.ACLResourceTypeCluster {
		return who.Rights.Cluster(op)
	}
	return who.Rights.Allows(op, resource, who.Tenant.Full(name))
}

func (v viewer) AuditWrite(topic string, partition int32, offset int64, outcome error) {
	o := auditing.Options{Trail: v.server.Audit, Tenants: v.server.Tenants}
	o.RecordWrite(v.client, consoleClientID, v.client.Tenant().Full(topic), partition, offset, outcome)
}

// need guards what tells of other users.
func (v viewer) need(op kmsg.ACLOperation) error {
	if !v.server.Filters.MayView(v.client, op) {
		return fmt.Errorf("%w: it needs the right %v on the cluster", console.ErrForbidden, op)
	}
	return nil
}

func (v viewer) Activity() (metrics.Activity, error) {
	if err := v.need(kmsg.ACLOperationDescribe); err != nil {
		return metrics.Activity{}, err
	}
	if home := v.client.Tenant(); home != nil {
		return v.server.Metrics.TenantActivity(home.Short), nil
	}
	return v.server.Metrics.Activity(), nil
}

func (v viewer) Clients() ([]console.Client, error) {
	if err := v.need(kmsg.ACLOperationDescribe); err != nil {
		return nil, err
	}
	return v.server.Clients(v.client.Tenant()), nil
}

func (v viewer) Quotas(tenantName string) (list []console.Quota, err error) {
	if err := v.need(kmsg.ACLOperationDescribeConfigs); err != nil {
		return nil, err
	}
	home, chosen := v.client.Tenant(), v.server.Tenants.Named(tenantName)
	if tenantName != "" && chosen == nil {
		return nil, nil
	}
	for _, u := range append(v.server.Quotas.Usage(), v.server.Quotas.Unused()...) {
		if (home == nil || u.BelongsTo(home)) && (chosen == nil || u.BelongsTo(chosen)) {
			list = append(list, quotaOf(u, home.HidePrefix(u.Tenant)))
		}
	}
	return list, nil
}

func quotaOf(u quota.Usage, entity string) console.Quota {
	q := console.Quota{Entity: entity, Quota: u.Kind.String(), Limit: u.Rate, Rate: u.Recent, Debt: u.Debt, DebtSeconds: u.PaidIn.Seconds()}
	q.Throttled = u.Debt > 0 || time.Since(u.ThrottledUntil) < throttledFor
	if u.IsUnlimited() {
		q.Limit = -1
	}
	return q
}

func (v viewer) Limits() (list []console.Limit, err error) {
	if v.client.Tenant() != nil {
		return nil, fmt.Errorf("%w: it tells of all tenants", console.ErrForbidden)
	}
	if err := v.need(kmsg.ACLOperationDescribe); err != nil {
		return nil, err
	}
	for _, l := range v.server.Metrics.Limits() {
		list = append(list, console.Limit{Name: l.Key, Used: l.Used(), Max: l.Max, Refusals: l.Refusals()})
	}
	return list, nil
}

func (v viewer) Audit(ctx context.Context, match nativewire.ReadAudit, beforeID string, most int) ([]nativewire.AuditEntry, error) {
	if err := v.need(kmsg.ACLOperationRead); err != nil {
		return nil, err
	}
	if v.server.Audit == nil {
		return nil, console.ErrNoTrail
	}
	return v.server.Audit.Newest(ctx, match, v.client.Tenant(), beforeID, most)
}
