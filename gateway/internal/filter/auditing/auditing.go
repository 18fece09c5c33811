// Package auditing is the filter that puts every request for a change into the audit
// trail, with its result. It stands before the guard, so that it sees refusals too.
//
// The reply to a change waits until its entry is durable, unless it is only the progress of
// a consumer that is outside its group. Other requests pass untouched.
package auditing

import (
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/audit"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/lane"
)

// Options are all required, but for Trail, without which the filters are off.
type Options struct {
	Trail   *audit.Trail
	Tenants *tenant.Table
	// TopicName returns the name of a topic that the guard has judged by its id.
	TopicName func(api.TopicID) (string, bool)
	Logger    *slog.Logger
}

// New returns the filter.
func New(o Options) *filter.Filter {
	if o.Trail == nil {
		return nil
	}
	return &filter.Filter{
		Wrap: func(client *filter.Client, next engine.Session) engine.Session {
			return &session{Session: next, options: &o, client: client}
		},
		SchemaChanged: o.recordSchemaChange,
	}
}

// describer adds the entries for a request and its reply to a report.
type describer func(*report, kmsg.Request, kmsg.Response)

func describes[Req kmsg.Request, Resp kmsg.Response](describe func(*report, Req, Resp)) describer {
	return func(r *report, req kmsg.Request, resp kmsg.Response) { describe(r, req.(Req), resp.(Resp)) }
}

// describers has every API that changes something but records and a group's members.
var describers = map[kmsg.Key]describer{
	kmsg.CreateTopics:              describes((*report).createTopics),
	kmsg.DeleteTopics:              describes((*report).deleteTopics),
	kmsg.CreatePartitions:          describes((*report).createPartitions),
	kmsg.DeleteRecords:             describes((*report).deleteRecords),
	kmsg.AlterConfigs:              describes((*report).alterConfigs),
	kmsg.IncrementalAlterConfigs:   describes((*report).incrementalAlterConfigs),
	kmsg.OffsetCommit:              describes((*report).offsetCommit),
	kmsg.TxnOffsetCommit:           describes((*report).txnOffsetCommit),
	kmsg.OffsetDelete:              describes((*report).offsetDelete),
	kmsg.AlterShareGroupOffsets:    describes((*report).alterShareGroupOffsets),
	kmsg.DeleteShareGroupOffsets:   describes((*report).deleteShareGroupOffsets),
	kmsg.DeleteGroups:              describes((*report).deleteGroups),
	kmsg.CreateACLs:                describes((*report).createACLs),
	kmsg.DeleteACLs:                describes((*report).deleteACLs),
	kmsg.AlterUserSCRAMCredentials: describes((*report).alterUsers),
	kmsg.AlterClientQuotas:         describes((*report).alterQuotas),
	kmsg.WriteTxnMarkers:           describes((*report).writeTxnMarkers),
	kmsg.ElectLeaders:              describes((*report).electLeaders),
	kmsg.AlterPartitionAssignments: describes((*report).reassign),
	kmsg.AlterReplicaLogDirs:       describes((*report).moveReplicas),
}

type session struct {
	engine.Session
	options *Options
	client  *filter.Client
	commits commits
}

func (s *session) Submit(r *engine.Request) {
	if key := kmsg.Key(r.Body.Key()); key != kmsg.Produce { // A write is spared the look-up.
		if describe := describers[key]; describe != nil && mayChange(r.Body) {
			s.submitChange(r, describe)
			return
		}
	}
	s.Session.Submit(r)
}

// mayChange is false for a dry run, unless that tries a password, and for the commits of a group's members.
func mayChange(body kmsg.Request) bool {
	switch req := body.(type) {
	case *kmsg.CreateTopicsRequest:
		return !req.ValidateOnly
	case *kmsg.CreatePartitionsRequest:
		return !req.ValidateOnly
	case *kmsg.AlterConfigsRequest:
		return !req.ValidateOnly
	case *kmsg.IncrementalAlterConfigsRequest:
		return !req.ValidateOnly || slices.ContainsFunc(req.Resources, comparesPassword)
	case *kmsg.AlterClientQuotasRequest:
		return !req.ValidateOnly
	case *kmsg.OffsetCommitRequest:
		return req.Generation < 0
	case *kmsg.TxnOffsetCommitRequest:
		return req.Generation < 0
	}
	return true
}

// isProgress must see each of the connection's commits from outside a group, in order.
func (s *session) isProgress(body kmsg.Request) bool {
	switch req := body.(type) {
	case *kmsg.OffsetCommitRequest:
		return !s.commits.isReset(committedOffsets(req))
	case *kmsg.TxnOffsetCommitRequest:
		return !s.commits.isReset(transactionalOffsets(req))
	}
	return false
}

func (s *session) submitChange(r *engine.Request, describe describer) {
	isProgress := s.isProgress(r.Body) && !isAdminClient(r.ClientID)
	watched := *r
	watched.Done = func(result engine.Result) {
		s.options.recordThenAnswer(s.client, r, result, func(rep *report) {
			rep.isProgress = isProgress
			resp := result.Response
			if resp == nil {
				resp = api.For(r.Body).Refuse(r.Body, api.Refusal{Code: kerr.NetworkException.Code})
			}
			describe(rep, r.Body, resp)
		})
	}
	s.Session.Submit(&watched)
}

// recordThenAnswer leaves the caller's goroutine, which may be the committer's.
func (o *Options) recordThenAnswer(client *filter.Client, r *engine.Request, result engine.Result, fill func(*report)) {
	lane.Go(o.Logger, func() {
		rep := &report{options: o, actor: audit.By(client, r.ClientID), home: client.Tenant()}
		fill(rep)
		rep.record()
		r.Done(result)
	}, r.Fail)
}
