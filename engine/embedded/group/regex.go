package group

import (
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// regexMatch is one matching of a regex subscription against the topics. Each
// member's is matched with its own rights, so that no member is assigned a
// topic because another may see it.
type regexMatch struct {
	pattern       string
	topicsVersion uint64

	// topics is sorted.
	topics []string
	err    error
}

// staleRegex returns the match that should be run before a heartbeat is
// handled, or nil if none is due. It changes nothing.
func (s *machine) staleRegex(now time.Time, req *kmsg.ConsumerGroupHeartbeatRequest) *regexMatch {
	known := new(member)
	if g := s.groups[req.Group]; g != nil {
		if m := g.returning(req.MemberID, req.InstanceID); m != nil {
			known = m
		}
	}
	pattern := known.regex
	if req.SubscribedTopicRegex != nil {
		pattern = *req.SubscribedTopicRegex
	}
	fresh := req.MemberEpoch != joinEpoch && pattern == known.regex &&
		known.matchedVersion == s.topicsVersion && now.Sub(known.matchedAt) < s.config.RegexRefreshInterval
	if fresh || pattern == "" || req.MemberEpoch < 0 || tooLong(&pattern) {
		return nil
	}
	return &regexMatch{pattern: pattern, topicsVersion: s.topicsVersion}
}

// run finds the topics whose whole name matches. The syntax is RE2, as in Kafka.
func (r *regexMatch) run(topics []Topic, mayDescribe func(string) bool) {
	re, err := regexp.Compile(r.pattern)
	if err != nil {
		r.err = err
		return
	}
	re.Longest()
	for _, t := range topics {
		span := re.FindStringIndex(t.Name)
		if span != nil && span[1]-span[0] == len(t.Name) && (mayDescribe == nil || mayDescribe(t.Name)) {
			r.topics = append(r.topics, t.Name)
		}
	}
	slices.Sort(r.topics)
}
