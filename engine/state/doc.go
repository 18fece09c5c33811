// Package state keeps what a gateway must remember (users, ACLs, quotas and
// schemas) as keys and values in a compacted topic of its engine. It relies on
// Kafka's semantics alone, so several gateways can share it through a cluster.
// Package hidden, below this one, makes the requests for that topic and its like.
//
// The whole state is held in memory. It changes only by replaying the topic, a
// whole transaction at a time, so a writer and every other gateway see the same
// changes in the same order.
//
// A writer takes one fixed transactional id, which fences any other, reads to
// the end, decides and commits. If it is fenced in turn, it starts again. So
// every decision is made on the state that it changes.
//
// A record's key is the key. Its value is a format byte and then the value, or
// null for a deletion. By convention a key starts with its kind and a slash:
// "user/", "acl/", "quota/", "schema/".
package state
