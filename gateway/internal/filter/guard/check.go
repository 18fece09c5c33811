package guard

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/acl"
)

const (
	none            = kmsg.ACLOperationUnknown
	read            = kmsg.ACLOperationRead
	write           = kmsg.ACLOperationWrite
	create          = kmsg.ACLOperationCreate
	remove          = kmsg.ACLOperationDelete
	alter           = kmsg.ACLOperationAlter
	describe        = kmsg.ACLOperationDescribe
	clusterAction   = kmsg.ACLOperationClusterAction
	describeConfigs = kmsg.ACLOperationDescribeConfigs
	alterConfigs    = kmsg.ACLOperationAlterConfigs
)

// check is one request before the guard. Its methods that return an int16 give
// the error code to refuse with, or 0.
type check struct {
	session *session
	row     *api.Row
	request *engine.Request
	rights  *acl.Rights
}

func (c check) need(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string, refuseWith *kerr.Error) int16 {
	if c.rights.Allows(op, resource, name) {
		return 0
	}
	c.session.guard.options.OnDenial(c.rights, op, resource, name)
	return refuseWith.Code
}

func (c check) topic(op kmsg.ACLOperation, name string) int16 {
	return c.need(op, api.Topic, name, kerr.TopicAuthorizationFailed)
}

func (c check) group(op kmsg.ACLOperation, name string) int16 {
	return c.need(op, api.Group, name, kerr.GroupAuthorizationFailed)
}

func (c check) cluster(op kmsg.ACLOperation) int16 {
	return c.need(op, api.Cluster, acl.ClusterName, kerr.ClusterAuthorizationFailed)
}

func (c check) txn(op kmsg.ACLOperation, id string) int16 {
	if c.request.Reserved {
		return 0
	}
	return c.need(op, api.TransactionalID, id, kerr.TransactionalIDAuthorizationFailed)
}

// named asks for a right to whatever a request names.
func (c check) named(op kmsg.ACLOperation, name api.Name) int16 {
	switch name.Kind {
	case api.Topic:
		if name.Text == nil {
			return c.topicOrID(op, "", name.ID)
		}
		return c.topicOrID(op, *name.Text, name.ID)
	case api.Group:
		return c.group(op, *name.Text)
	case api.TransactionalID:
		return c.txn(op, *name.Text)
	}
	if asksOnlyForCaller(c.request.Body) {
		return 0
	}
	return c.configs(op, name.Config)
}

// topicOrID goes by whichever of the two the request's version uses.
func (c check) topicOrID(op kmsg.ACLOperation, name string, id api.TopicID) int16 {
	if !api.ByID(c.request.Body) {
		return c.topic(op, name)
	}
	if name, known := c.topicName(id); known {
		return c.topic(op, name)
	}
	return c.unknownID()
}

// unknownID lets an id that names no topic pass only for a superuser.
func (c check) unknownID() int16 {
	if c.rights.Super() {
		return 0
	}
	return kerr.UnknownTopicID.Code
}

// unreserved is for the names in a request that a right to the cluster covers.
func (c check) unreserved(name api.Name) int16 {
	switch {
	case !acl.Reserved(*name.Text):
		return 0
	case name.Kind == api.TransactionalID:
		return c.txn(write, *name.Text)
	}
	return c.topic(alter, *name.Text)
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
	c.narrow(operations, api.Cluster, acl.ClusterName)
}
