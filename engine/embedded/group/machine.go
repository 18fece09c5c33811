package group

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/limit"
)

// machine is all groups and offsets, and the rules that change them. Its driver
// sets now, calls one method, and takes the output.
type machine struct {
	config      Config
	topics      Topics
	groupConfig func(group string) map[string]string
	newID       func() [16]byte
	log         *slog.Logger
	now         time.Time
	started     time.Time

	groups map[string]*group
	// used is the estimated memory of groups, members and offsets, in bytes.
	used int64
	// groupLimit and memoryLimit are told of refusals.
	groupLimit, memoryLimit *limit.Limit
	holders                 holders
	// topicsVersion rises with every change of topics. It starts at 1, so that
	// whatever has not looked at the topics yet is out of date.
	topicsVersion uint64
	alarms        alarms
	nextExpiry    time.Time

	// sequence orders commits of offsets, across restarts too.
	sequence int64
	// lastMetadata is that of the offset which was made last.
	lastMetadata *string
	// transactions indexes the pending offsets by producer id.
	transactions map[int64]map[offsetKey]struct{}
	// topicUsers counts each topic's offsets, pending ones included, by group id.
	topicUsers map[[16]byte]map[string]int
	// inFlight has each offset's writes whose commits have not ended, oldest first.
	inFlight map[offsetKey][]*write

	replies []reply
	writes  []*write
	changed changes
}

// changes names the groups whose stored membership is out of date, and for each
// the members that were changed or removed.
type changes = map[string]map[string]struct{}

// call is a request that has not been answered.
type call struct {
	client  Client
	version int16
	// match is the outcome of the regex match that this heartbeat was due.
	match *regexMatch
	// deliver is given nil if the response rested on a commit that failed. The
	// request's holder then refuses it, with an error that clients retry.
	deliver func(kmsg.Response)
}

type reply struct {
	to    *call
	resp  kmsg.Response
	scope scope
}

// scope is the state that a reply tells of.
type scope struct {
	groups    []string
	allGroups bool
	// offsets covers the existence of groups too, since an offset can make one.
	offsets bool
}

func membershipOf(groupID string) scope { return scope{groups: []string{groupID}} }

func (s scope) meets(c changes) bool {
	return len(c) > 0 && (s.allGroups || slices.ContainsFunc(s.groups, func(id string) bool { return c[id] != nil }))
}

func newMachine(o Options, now time.Time, newID func() [16]byte) *machine {
	if o.GroupConfig == nil {
		o.GroupConfig = func(string) map[string]string { return nil }
	}
	return &machine{
		config:        o.Config,
		topics:        o.Topics,
		groupConfig:   o.GroupConfig,
		newID:         newID,
		log:           o.Logger,
		now:           now,
		started:       now,
		groups:        map[string]*group{},
		topicsVersion: 1,
		nextExpiry:    now.Add(o.Config.OffsetRetentionCheckInterval),
		transactions:  map[int64]map[offsetKey]struct{}{},
		topicUsers:    map[[16]byte]map[string]int{},
		inFlight:      map[offsetKey][]*write{},
		changed:       changes{},
	}
}

// handle decides a request. Only joins and syncs may be left without a reply.
func (s *machine) handle(from *call, req kmsg.Request) {
	s.holders.asking = from.client.Holder
	defer func() { s.holders.asking = limit.Holder{} }()
	switch r := req.(type) {
	case *kmsg.JoinGroupRequest:
		s.joinGroup(from, r)
	case *kmsg.SyncGroupRequest:
		s.syncGroup(from, r)
	case *kmsg.HeartbeatRequest:
		s.reply(from, &kmsg.HeartbeatResponse{ErrorCode: code(s.heartbeat(r))}, membershipOf(r.Group))
	case *kmsg.LeaveGroupRequest:
		s.reply(from, s.leaveGroup(r), membershipOf(r.Group))
	case *kmsg.ConsumerGroupHeartbeatRequest:
		s.reply(from, s.consumerHeartbeat(from, r), membershipOf(r.Group))
	case *kmsg.ShareGroupHeartbeatRequest:
		s.reply(from, s.shareHeartbeat(from, r), membershipOf(r.GroupID))
	case *kmsg.ShareGroupDescribeRequest:
		s.reply(from, s.shareGroupDescribe(r), scope{groups: r.GroupIDs, offsets: true})
	case *kmsg.OffsetCommitRequest:
		s.reply(from, s.offsetCommit(r), membershipOf(r.Group))
	case *kmsg.TxnOffsetCommitRequest:
		s.reply(from, s.txnOffsetCommit(r), membershipOf(r.Group))
	case *kmsg.OffsetFetchRequest:
		resp, groups := s.offsetFetch(r)
		s.reply(from, resp, scope{groups: groups, offsets: true})
	case *kmsg.OffsetDeleteRequest:
		s.reply(from, s.offsetDelete(r), scope{groups: []string{r.Group}, offsets: true})
	case *kmsg.ListGroupsRequest:
		s.reply(from, s.listGroups(r), scope{allGroups: true, offsets: true})
	case *kmsg.DescribeGroupsRequest:
		s.reply(from, s.describeGroups(r), scope{groups: r.Groups, offsets: true})
	case *kmsg.ConsumerGroupDescribeRequest:
		s.reply(from, s.consumerGroupDescribe(r), scope{groups: r.Groups, offsets: true})
	case *kmsg.DeleteGroupsRequest:
		s.reply(from, s.deleteGroups(r), scope{groups: r.Groups, offsets: true})
	default:
		panic(fmt.Sprintf("group: %T is not served", req))
	}
}

func (s *machine) reply(to *call, resp kmsg.Response, about scope) {
	resp.SetVersion(to.version)
	s.replies = append(s.replies, reply{to, resp, about})
}

// takeOutput hands over the writes and replies decided since the last call.
// The writes must come back through finishWrites.
func (s *machine) takeOutput() ([]*write, []reply) {
	writes, replies := s.writes, s.replies
	s.writes, s.replies = nil, nil
	return writes, replies
}

func (s *machine) takeChanges() changes {
	changed := s.changed
	s.changed = changes{}
	return changed
}
