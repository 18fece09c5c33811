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
	// peers are the group's other subscribers. They are matched along with the sender
	// of the heartbeat, or it alone would be assigned a new topic, only to give most of it up.
	peers []peerMatch

	// topics is sorted.
	topics []string
	err    error
}

type peerMatch struct {
	id, pattern string
	mayDescribe func(string) bool
	topics      []string
}

const (
	// maxPeerPatterns bounds the work of one heartbeat. Members with yet other patterns are matched in their own.
	maxPeerPatterns = 64
	// peerMatchInterval keeps a crowd of joining members from matching each other over and over.
	peerMatchInterval = time.Second
)

// staleRegex returns the match that should be run before a heartbeat is
// handled, or nil if none is due. It changes nothing.
func (s *machine) staleRegex(now time.Time, req *kmsg.ConsumerGroupHeartbeatRequest) *regexMatch {
	known, g := new(member), s.groups[req.Group]
	if g != nil {
		if m := g.returning(req.MemberID, req.InstanceID); m != nil {
			known = m
		}
	}
	pattern := known.regex
	if req.SubscribedTopicRegex != nil {
		pattern = *req.SubscribedTopicRegex
	}
	fresh := req.MemberEpoch != joinEpoch && pattern == known.regex && s.matchedWithin(known, now, s.config.RegexRefreshInterval)
	if fresh || pattern == "" || req.MemberEpoch < 0 || tooLong(&pattern) {
		return nil
	}
	match := &regexMatch{pattern: pattern, topicsVersion: s.topicsVersion}
	if g == nil {
		return match
	}
	patterns := map[string]bool{pattern: true}
	for _, m := range g.sortedMembers() {
		due := m != known && m.regex != "" && !m.matchedAt.IsZero() && !s.matchedWithin(m, now, peerMatchInterval)
		if due && (patterns[m.regex] || len(patterns) < maxPeerPatterns) {
			patterns[m.regex] = true
			match.peers = append(match.peers, peerMatch{id: m.id, pattern: m.regex, mayDescribe: m.mayDescribe})
		}
	}
	return match
}

func (s *machine) matchedWithin(m *member, now time.Time, interval time.Duration) bool {
	return m.matchedVersion == s.topicsVersion && now.Sub(m.matchedAt) < interval
}

// run matches each distinct pattern once, and then applies each member's rights.
func (r *regexMatch) run(topics []Topic, mayDescribe func(string) bool) {
	own, err := matchNames(r.pattern, topics)
	if err != nil {
		r.err = err
		return
	}
	r.topics = described(own, mayDescribe)
	byPattern := map[string][]string{r.pattern: own}
	for i := range r.peers {
		peer := &r.peers[i]
		if _, done := byPattern[peer.pattern]; !done {
			byPattern[peer.pattern], _ = matchNames(peer.pattern, topics) // It compiled when its member sent it.
		}
		peer.topics = described(byPattern[peer.pattern], peer.mayDescribe)
	}
}

// matchNames finds the topics whose whole name matches. The syntax is RE2, as in Kafka.
func matchNames(pattern string, topics []Topic) (sorted []string, err error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	re.Longest()
	for _, t := range topics {
		if span := re.FindStringIndex(t.Name); span != nil && span[1]-span[0] == len(t.Name) {
			sorted = append(sorted, t.Name)
		}
	}
	slices.Sort(sorted)
	return sorted, nil
}

func described(names []string, mayDescribe func(string) bool) []string {
	if mayDescribe == nil {
		return names
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !mayDescribe(name) })
}

// noteMatch follows the update of a heartbeat's sender. It gives the peers their
// matches, and reports whether that changed what any of them subscribes to.
func (s *machine) noteMatch(g *group, sender *member, from *call) (resubscribed bool) {
	sender.mayDescribe = from.client.MayDescribe
	match := from.match
	if match == nil || match.pattern != sender.regex {
		return false
	}
	sender.matchedVersion, sender.matchedAt = match.topicsVersion, s.now
	for _, peer := range match.peers {
		// The match ran without the lock, so the peer may have changed, or have a newer one.
		m := g.members[peer.id]
		if m == nil || m == sender || m.regex != peer.pattern || m.matchedVersion > match.topicsVersion {
			continue
		}
		next := m.profile
		next.matched = peer.topics
		if s.checkRoomForMember(g.id, m, next) == nil {
			resubscribed = s.update(g, m, next) || resubscribed
			m.matchedVersion, m.matchedAt = match.topicsVersion, s.now
		}
	}
	return resubscribed
}

// awaitsMatches holds an assignment back after a start, since the rights of a member
// are known only from its heartbeats. It gives each the time for two.
func (s *machine) awaitsMatches(g *group) bool {
	if s.now.Sub(s.started) >= 2*s.timing(g).heartbeat {
		return false
	}
	for _, m := range g.members {
		if m.regex != "" && m.matchedAt.IsZero() && m.epoch != awayEpoch {
			return true
		}
	}
	return false
}
