package gateway

import (
	"github.com/sluice/sluice/gateway/bounds"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/filter/admin"
	"github.com/sluice/sluice/gateway/internal/filter/auditing"
	"github.com/sluice/sluice/gateway/internal/filter/autocreate"
	"github.com/sluice/sluice/gateway/internal/filter/deadletters"
	"github.com/sluice/sluice/gateway/internal/filter/faults"
	"github.com/sluice/sluice/gateway/internal/filter/guard"
	"github.com/sluice/sluice/gateway/internal/filter/meter"
	"github.com/sluice/sluice/gateway/internal/filter/mutations"
	"github.com/sluice/sluice/gateway/internal/filter/namespace"
	"github.com/sluice/sluice/gateway/internal/filter/priority"
	"github.com/sluice/sluice/gateway/internal/filter/routes"
	"github.com/sluice/sluice/gateway/internal/filter/tenants"
	"github.com/sluice/sluice/gateway/internal/filter/traffic"
)

// filters lists what every client's request passes through, in that order.
func (s *service) filters() *filter.Chain {
	names := new(guard.TopicNames)
	audited := auditing.Options{Trail: s.backend.Audit, Tenants: s.tenants, TopicName: names.Name, Logger: s.logger}
	return filter.NewChain(filter.Ends{Engine: s.engine, Registry: s.schemas, Tenants: s.tenants}, s.logger,
		meter.New(s.quotas),
		namespace.New(s.tenants, s.config.Logins()),
		auditing.New(audited),
		guard.New(guard.Options{Engine: s.engine, Names: names, Tenants: s.tenants, AutoCreate: s.config.Topics.AutoCreate, OnDenial: s.backend.ReportDenial, Logger: s.logger}),
		faults.New(s.server.faults, names.Name),
		autocreate.New(len(s.config.Upstream) > 0 && !s.config.Topics.AutoCreate),
		deadletters.New(s.engine, len(s.config.Upstream) > 0, s.logger),
		auditing.NewFirstUse(audited, s.config.Topics.AutoCreate),
		s.listenersFilter(),
		traffic.New(s.metrics, names.Name),
		s.recordsFilter(names.Name),
		mutations.New(s.quotas, s.engine, s.backend.ReportThrottle),
		s.boundedFilter(names.Name),
		routes.New(s.translator.TopicsChanged),
		priority.New(s.quotas, len(s.config.Upstream) == 0),
		tenants.New(tenants.Options{
			Server: describeServer(&s.config), Engine: s.engine, State: s.state, Logger: s.logger,
			Tenants: s.tenants, Users: s.users, ACLs: s.acls, Quotas: s.quotas, Schemas: s.schemas,
			Settings: tenants.Settings{Check: bounds.CheckTenant, Describe: s.bounds.DescribeTenants, Forget: s.bounds.ForgetTenant},
		}),
		admin.New(s.acls, s.users, s.quotas, s.server.faults, s.logger),
	)
}
