package acl

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/state"
)

// EndSuspension is the command that deletes what Suspension adds.
const EndSuspension = "sluice acl delete '*' --deny --operation all --topic '*' --group '*' --transactional-id '*' --cluster"

// Suspension returns the entries that deny everything to everyone but superusers. It
// returns none for a state that allows nothing.
func Suspension(entries []state.Entry) (denials []state.Entry) {
	allows := func(e state.Entry) bool {
		b, err := parseKey(e.Key)
		return err == nil && b.permission == kmsg.ACLPermissionTypeAllow
	}
	if !slices.ContainsFunc(entries, allows) {
		return nil
	}
	for _, p := range []pattern{
		{kmsg.ACLResourceTypeTopic, literal, wildcard},
		{kmsg.ACLResourceTypeGroup, literal, wildcard},
		{kmsg.ACLResourceTypeTransactionalId, literal, wildcard},
		{kmsg.ACLResourceTypeCluster, literal, ClusterName},
	} {
		b := binding{p, userPrefix + wildcard, wildcard, kmsg.ACLOperationAll, kmsg.ACLPermissionTypeDeny}
		denials = append(denials, state.Entry{Key: b.key(), Value: []byte{}})
	}
	return denials
}

// DescribeKey puts a key of the state into words, if it is an ACL's.
func DescribeKey(key string) (text string, ok bool) {
	b, err := parseKey(key)
	if err != nil {
		return "", false
	}
	return fmt.Sprintf("the ACL %v %v to %q from %q on %v %v %q", b.permission, b.operation, b.principal, b.host, b.kind, b.resource, b.name), true
}
