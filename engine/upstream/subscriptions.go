package upstream

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// The cluster would match a regex subscription with the gateway's rights. So it is given
// one that is narrowed to the client's. It matches those of all members at once, whichever
// gateways they use, and a new topic reaches them in one assignment.
//
// That regex starts with an alternative that matches nothing, and only stores the client's:
// any gateway can then take over a member, whose heartbeats leave out what has not changed.
//
// If the narrowed regex would be too large, the gateway matches the client's itself, and
// subscribes the member to those names.

const (
	// storedPrefix has a character that no topic's name can have.
	storedPrefix = "sluice/1/"
	// maxRegexBytes is the longest string that a cluster stores.
	maxRegexBytes = 1<<15 - 1
	// maxPatternBytes lets the stored form fit a string on the wire.
	maxPatternBytes = 16 << 10
	// maxMembers bounds what one connection remembers. The rest is asked for again.
	maxMembers    = 128
	matchInterval = time.Second
)

type memberKey struct{ group, member string }

// subscription is what a member asked for. It is nil for one without a regex.
type subscription struct {
	pattern *regexp.Regexp
	names   []string
	// regex and sent are the regex and the names that the cluster has, as of matchedAt.
	regex     string
	sent      []string
	matchedAt time.Time
}

func storedForm(pattern string) string {
	return storedPrefix + base64.RawURLEncoding.EncodeToString([]byte(pattern))
}

func fromStoredForm(regex *string) (pattern string, ok bool) {
	encoded, ok := strings.CutPrefix(deref(regex), storedPrefix)
	encoded, _, _ = strings.Cut(encoded, "|")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	return string(decoded), ok && err == nil
}

func isNarrowed(stored string) bool { return strings.Contains(stored, "|") }

func compile(pattern string) (*regexp.Regexp, error) {
	re, err := regexp.Compile(pattern)
	if err == nil {
		re.Longest()
	}
	return re, err
}

func matchesWhole(re *regexp.Regexp, name string) bool {
	at := re.FindStringIndex(name)
	return at != nil && at[1]-at[0] == len(name)
}

// restoreSubscription turns a described member's subscription back into what its client
// asked for, and returns the regex, if there is one.
func restoreSubscription(m *kmsg.ConsumerGroupDescribeResponseGroupMember) *regexp.Regexp {
	pattern, ok := fromStoredForm(m.SubscribedTopicRegex)
	re, err := compile(pattern)
	if !ok || err != nil {
		return nil
	}
	if !isNarrowed(*m.SubscribedTopicRegex) {
		m.SubscribedTopics = slices.DeleteFunc(m.SubscribedTopics, func(name string) bool { return matchesWhole(re, name) })
	}
	m.SubscribedTopicRegex = &pattern
	return re
}

func (c *call) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest) (*kmsg.ConsumerGroupDescribeResponse, error) {
	groups := c.describeConsumerGroups(req)
	for _, g := range groups {
		for i := range g.Members {
			restoreSubscription(&g.Members[i])
		}
	}
	return &kmsg.ConsumerGroupDescribeResponse{Groups: groups}, nil
}

func (c *call) consumerGroupHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	type R = kmsg.ConsumerGroupHeartbeatResponse
	s, key, sent := c.session, memberKey{req.Group, req.MemberID}, *req
	var sub *subscription
	if req.MemberEpoch < 0 {
		sent.SubscribedTopicRegex = nil
	} else if req.Version >= 1 {
		var refusal *R
		sub, refusal = c.subscribe(key, &sent)
		if refusal != nil {
			return refusal, nil
		}
	}
	resp, err := coordinated(c, groupKey, req.Group, &sent, func(r *R) int16 { return r.ErrorCode })
	if err != nil || resp.ErrorCode != 0 || req.MemberEpoch < 0 {
		delete(s.members, key)
		return resp, err
	}
	if s.members == nil || len(s.members) >= maxMembers {
		s.members = map[memberKey]*subscription{}
	}
	s.members[key] = sub
	return resp, nil
}

// subscribe rewrites req's subscription, and returns what holds if req succeeds.
func (c *call) subscribe(key memberKey, req *kmsg.ConsumerGroupHeartbeatRequest) (*subscription, *kmsg.ConsumerGroupHeartbeatResponse) {
	refuse := func(code int16, message *string) (*subscription, *kmsg.ConsumerGroupHeartbeatResponse) {
		return nil, &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: code, ErrorMessage: message}
	}
	var sub subscription
	switch known, seen := c.session.members[key]; {
	case req.MemberEpoch == 0 || req.SubscribedTopicRegex != nil && req.SubscribedTopicNames != nil:
	case known != nil:
		sub = *known
	case !seen || deref(req.SubscribedTopicRegex) != "":
		if code := c.loadSubscription(key, &sub); code != 0 {
			return refuse(code, nil)
		}
	}
	hadPattern := sub.pattern != nil
	if req.SubscribedTopicNames != nil {
		sub.names, sub.sent = req.SubscribedTopicNames, nil
	}
	if pattern := req.SubscribedTopicRegex; pattern != nil {
		sub.pattern, sub.sent = nil, nil
		if len(*pattern) > maxPatternBytes {
			return refuse(kerr.InvalidRegularExpression.Code, new("the regular expression is longer than 16 KiB"))
		}
		if *pattern != "" {
			var err error
			if sub.pattern, err = compile(*pattern); err != nil {
				return refuse(kerr.InvalidRegularExpression.Code, new(err.Error()))
			}
		}
	}
	if sub.pattern == nil {
		if hadPattern {
			req.SubscribedTopicNames = append([]string{}, sub.names...)
		}
		return nil, nil
	}
	if sub.sent != nil && time.Since(sub.matchedAt) < matchInterval {
		return &sub, nil
	}

	regex, names, err := c.withinRights(&sub)
	if err != nil {
		return refuse(noCoordinator, nil)
	}
	if sub.sent == nil || regex != sub.regex || !slices.Equal(names, sub.sent) {
		req.SubscribedTopicRegex, req.SubscribedTopicNames = &regex, names
	}
	sub.regex, sub.sent, sub.matchedAt = regex, names, time.Now()
	return &sub, nil
}

// withinRights returns what the cluster is to have for a subscription with a regex.
func (c *call) withinRights(sub *subscription) (regex string, names []string, err error) {
	allowed := func(name string) bool {
		return !strings.HasPrefix(name, engine.ReservedPrefix) && (c.Allows == nil || c.Allows(kmsg.ACLOperationDescribe, name))
	}
	regex, names = storedForm(sub.pattern.String()), append([]string{}, sub.names...)
	if c.Boundaries != nil {
		narrowed, fits := narrowRegex(sub.pattern.String(), c.Boundaries(), allowed, maxRegexBytes-len(regex)-len("|"))
		if fits {
			return regex + "|" + narrowed, names, nil
		}
	}
	all, err := c.topicNames(c.ctx)
	for _, name := range all {
		if matchesWhole(sub.pattern, name) && allowed(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return regex, slices.Compact(names), err
}

// loadSubscription asks the cluster for a member's subscription. It returns an error's code
// only if that is retriable; the heartbeat itself meets any other.
func (c *call) loadSubscription(key memberKey, sub *subscription) int16 {
	req := &kmsg.ConsumerGroupDescribeRequest{Version: c.Versions().APIs[kmsg.ConsumerGroupDescribe].Max, Groups: []string{key.group}}
	for _, g := range c.describeConsumerGroups(req) {
		if engine.Retriable(kerr.ErrorForCode(g.ErrorCode)) {
			return g.ErrorCode
		}
		for i := range g.Members {
			if m := &g.Members[i]; m.MemberID == key.member {
				sub.pattern = restoreSubscription(m)
				sub.names = m.SubscribedTopics
			}
		}
	}
	return 0
}
