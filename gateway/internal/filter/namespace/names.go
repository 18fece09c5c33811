package namespace

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/tenant"
)

// space turns one tenant's names from short to full and back.
type space struct{ *tenant.Tenant }

// illegalMark follows the prefix in the full names of "", "." and "..", which the
// prefix alone would make legal. No topic's name may have it. A name that starts
// with it gets one too, so that each full name leads back to one short name.
const illegalMark = "/"

func markIfIllegal(topic string) string {
	if topic == "" || topic == "." || topic == ".." || strings.HasPrefix(topic, illegalMark) {
		return illegalMark + topic
	}
	return topic
}

func (sp space) fullTopic(short string) string { return sp.Full(markIfIllegal(short)) }

// short returns "" for a name that is not the tenant's.
func (sp space) short(full string) string {
	short, ours := sp.Short(full)
	if !ours {
		return ""
	}
	return short
}

func (sp space) shortTopic(full string) string {
	return strings.TrimPrefix(sp.short(full), illegalMark)
}

// requestInFull returns a copy of a request with full names. With reserved, its
// transactional id is the gateway's own, and stays.
func (sp space) requestInFull(short kmsg.Request, reserved bool) (kmsg.Request, error) {
	req := copyTexts(short, nil)
	if sp.aclRequestInFull(req) {
		return req, nil
	}
	byID, findsCoordinator := api.ByID(req), req.Key() == kmsg.FindCoordinator.Int16()
	api.For(req).RequestNames(req, func(name api.Name) {
		switch {
		case name.Text == nil:
		case name.Kind == api.Cluster && !findsCoordinator:
		case name.Kind == api.TransactionalID && reserved:
		case name.Kind == api.User && *name.Text == "": // It is no user's name, or stands for all.
		case name.Kind != api.Topic:
			*name.Text = sp.Full(*name.Text)
		case *name.Text == "" && (name.ID != api.TopicID{} || byID && !mayGoByName(req)):
		default:
			*name.Text = sp.fullTopic(*name.Text)
		}
	})

	api.DeadLetterTopics(req, func(_ int, value *string) {
		// The prefix would make a name of a blank, and a legal one of one that the guard is to refuse.
		if topic, allowed := api.DeadLetterTopic(*value); topic != "" && allowed {
			*value = sp.fullTopic(topic)
		}
	})

	switch req := req.(type) {
	case *kmsg.JoinGroupRequest:
		return req, sp.joinInFull(req)
	case *kmsg.SyncGroupRequest:
		return req, sp.syncInFull(req)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		sp.regexInFull(req.SubscribedTopicRegex)
	case *kmsg.ListTransactionsRequest:
		sp.regexInFull(req.TransactionalIDPattern)
	case *kmsg.DescribeTopicPartitionsRequest:
		if req.Cursor != nil && len(req.Topics) == 0 { // It is a place in the order of names, not a name.
			req.Cursor.Topic = sp.Full(sp.shortTopic(req.Cursor.Topic))
		}
	}
	return req, nil
}

// mayGoByName reports whether a request that can name topics by their ids can use their names too.
func mayGoByName(req kmsg.Request) bool {
	key := kmsg.Key(req.Key())
	return key == kmsg.Metadata || key == kmsg.DeleteTopics
}

// replyInShort returns a copy of a reply with short names.
func (sp space) replyInShort(full kmsg.Response) kmsg.Response {
	resp := copyTexts(full, sp.HidePrefix)
	if sp.aclReplyInShort(resp) {
		return resp
	}
	api.Of(kmsg.Key(resp.Key())).ReplyNames(resp, func(name api.Name) {
		switch {
		case name.Text == nil || name.Kind == api.Cluster:
		case name.Kind == api.Topic:
			*name.Text = sp.shortTopic(*name.Text)
		default:
			*name.Text = sp.short(*name.Text)
		}
	})

	api.DeadLetterTopics(resp, func(_ int, value *string) { *value = sp.shortTopic(*value) })
	markOffsetsTopic(resp)
	switch resp := resp.(type) {
	case *kmsg.JoinGroupResponse:
		sp.joinedInShort(resp)
	case *kmsg.SyncGroupResponse:
		resp.MemberAssignment = sp.assignmentInShort(resp.MemberAssignment)
	case *kmsg.DescribeGroupsResponse:
		sp.describedInShort(resp)
	case *kmsg.ConsumerGroupDescribeResponse:
		for _, g := range resp.Groups {
			for _, m := range g.Members {
				sp.regexInShort(m.SubscribedTopicRegex)
			}
		}
	}
	return resp
}
