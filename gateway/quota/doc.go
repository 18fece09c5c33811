// Package quota keeps the budgets that both protocols draw on. It says how long
// a client has to wait; what to do about it is up to each protocol.
//
// The settings live in the gateway's state. Each one in force for a tenant is a
// bucket, shared by all the connections that resolve to it. Use is charged in
// full and may leave a debt, and the wait is the time that the debt takes to pay,
// so no request is too large to get through.
//
// A bucket has a balance for each protocol. The refill is split evenly while
// both have room for it, and otherwise goes to the one that has. So either
// protocol alone gets the whole rate, and neither can push the other below half,
// whatever the sizes of their requests or the numbers of their connections.
//
// To make a quota hold for a fleet, each gateway keeps its buckets at the full
// rate and is charged for the others' use as well, which [Table.Share] passes
// round. A gateway reports only its own use, so nothing is charged twice.
package quota
