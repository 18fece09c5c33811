// Package registry keeps schemas under subjects, with Confluent's semantics, in
// the gateway's state. Its sub-packages parse each language and serve the REST API.
//
// A schema has one id, whatever subjects it is under, and lasts as long as one of
// their versions does, even a soft-deleted one. An id is not handed out twice.
//
// Every change is decided inside a state update, so gateways that share a cluster
// agree. Parsing and comparing take long, and are done outside it: the update
// only confirms that they were done for the versions that it finds. Nothing is
// parsed at start-up.
package registry
