package guard

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
)

const (
	read            = kmsg.ACLOperationRead
	write           = kmsg.ACLOperationWrite
	create          = kmsg.ACLOperationCreate
	remove          = kmsg.ACLOperationDelete
	alter           = kmsg.ACLOperationAlter
	describe        = kmsg.ACLOperationDescribe
	clusterAction   = kmsg.ACLOperationClusterAction
	describeConfigs = kmsg.ACLOperationDescribeConfigs
	alterConfigs    = kmsg.ACLOperationAlterConfigs

	topicResource   = kmsg.ACLResourceTypeTopic
	groupResource   = kmsg.ACLResourceTypeGroup
	clusterResource = kmsg.ACLResourceTypeCluster
	txnResource     = kmsg.ACLResourceTypeTransactionalId
)

// check is one request before the guard. Its methods that return an int16 give
// the error code to refuse with, or 0.
type check struct {
	session *Session
	request *engine.Request
	rights  *acl.Rights
}

func (c check) need(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string, refusal *kerr.Error) int16 {
	if c.rights.Allows(op, resource, name) {
		return 0
	}
	c.session.guard.options.OnDenial(c.rights, op, resource, name)
	return refusal.Code
}

func (c check) topic(op kmsg.ACLOperation, name string) int16 {
	return c.need(op, topicResource, name, kerr.TopicAuthorizationFailed)
}

func (c check) group(op kmsg.ACLOperation, name string) int16 {
	return c.need(op, groupResource, name, kerr.GroupAuthorizationFailed)
}

func (c check) cluster(op kmsg.ACLOperation) int16 {
	return c.need(op, clusterResource, acl.ClusterName, kerr.ClusterAuthorizationFailed)
}

func (c check) txn(op kmsg.ACLOperation, id string) int16 {
	if c.request.Reserved {
		return 0
	}
	return c.need(op, txnResource, id, kerr.TransactionalIDAuthorizationFailed)
}

// topicAt is topic for a request that uses ids from version byID on. An id that
// names no topic passes only for a superuser.
func (c check) topicAt(op kmsg.ACLOperation, byID int16, id topicID, name string) int16 {
	if c.request.Body.GetVersion() < byID {
		return c.topic(op, name)
	}
	if name, known := c.session.guard.names.get(id); known {
		return c.topic(op, name)
	}
	if c.rights.Super() {
		return 0
	}
	return kerr.UnknownTopicID.Code
}

// unreserved is for the topics of a request that a right to the cluster covers.
func (c check) unreserved(topic string) int16 {
	if acl.Reserved(topic) {
		return c.topic(alter, topic)
	}
	return 0
}

func (c check) hidden(topic string) bool { return !c.rights.Topic(describe, topic) }

// narrow takes from a response's set of authorized operations those that the
// user lacks. The lowest value means that the client did not ask.
func (c check) narrow(operations *int32, resource kmsg.ACLResourceType, name string) {
	if *operations <= 0 || c.rights.Super() {
		return
	}
	for op := range kmsg.ACLOperation(31) {
		if *operations&(1<<op) != 0 && !c.rights.Allows(op, resource, name) {
			*operations &^= 1 << op
		}
	}
}

func (c check) narrowCluster(operations *int32) {
	if *operations > 0 && !c.rights.Cluster(describe) {
		*operations = 0
	}
	c.narrow(operations, clusterResource, acl.ClusterName)
}

// explain returns the message that goes with a refusal's code.
func explain(code int16) *string {
	if code == kerr.UnknownTopicID.Code {
		return new("no topic has this id")
	}
	return new("not authorized")
}

// submit passes on body in place of the request's own.
func (c check) submit(body kmsg.Request, done func(engine.Result)) {
	next := *c.request
	next.Body, next.Allows, next.Done = body, c.rights.Topic, done
	c.session.inner.Submit(&next)
}

// answer ends the request with an empty response that fill has written to.
func answer[R kmsg.Response](c check, fill func(R)) {
	resp := kmsg.ResponseForKey(c.request.Body.Key())
	resp.SetVersion(c.request.Body.GetVersion())
	fill(resp.(R))
	c.request.Done(engine.Result{Response: resp})
}

// forward passes on body, and lets amend change the response.
func forward[R kmsg.Response](c check, body kmsg.Request, amend func(R)) {
	c.submit(body, func(r engine.Result) {
		if r.Response != nil {
			amend(r.Response.(R))
		}
		c.request.Done(r)
	})
}

// forwardRest is forward, or answer if the refusals have left nothing to ask.
func forwardRest[R kmsg.Response](c check, rest kmsg.Request, kept, refused int, amend func(R)) {
	if kept == 0 && refused > 0 {
		answer(c, amend)
	} else {
		forward(c, rest, amend)
	}
}

// gate passes the request on if code is 0. Otherwise refuse writes the response.
func gate[R kmsg.Response](c check, code int16, refuse func(R, int16)) {
	if code == 0 {
		c.submit(c.request.Body, c.request.Done)
	} else {
		answer(c, func(resp R) { refuse(resp, code) })
	}
}

// sift parts a request's items into those that judge passes and the response's
// entries for the others. If it passes all, kept is items itself, and otherwise
// it is not nil.
func sift[T, R any](items []T, judge func(*T) int16, refuse func(*T, int16) R) (kept []T, refused []R) {
	kept = items
	for i := range items {
		switch code := judge(&items[i]); {
		case code != 0:
			if len(refused) == 0 {
				kept = items[:i:i]
			}
			refused = append(refused, refuse(&items[i], code))
		case len(refused) > 0:
			kept = append(kept, items[i])
		}
	}
	return kept, refused
}

func each[T, R any](items []T, convert func(T) R) []R {
	converted := make([]R, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// unless returns code if it refuses the whole request, and otherwise asks judge.
func unless(code int16, judge func() int16) int16 {
	if code != 0 {
		return code
	}
	return judge()
}

// forwardUnless is forwardRest for a request that code may refuse as a whole,
// even if it has no items.
func forwardUnless[R kmsg.Response](c check, code int16, rest kmsg.Request, kept, refused int, amend func(R)) {
	if code != 0 {
		answer(c, amend)
	} else {
		forwardRest(c, rest, kept, refused, amend)
	}
}
