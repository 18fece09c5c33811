// Package registry keeps schemas under subjects, with Confluent's semantics, in
// the gateway's state. Its sub-packages parse each language, serve the REST API,
// and use another registry through it.
//
// Subjects are grouped in contexts, each with ids of its own. A schema has one id
// in a context, whatever subjects it is under, and lasts as long as one of their
// versions does, even a soft-deleted one. An id is not handed out twice.
//
// Every change is decided inside a state update, so gateways that share a cluster
// agree. Parsing and comparing take long, and are done outside it: the update
// only confirms that they were done for the versions that it finds. What finds a
// schema is stored with it, so a start parses nothing.
package registry
