// Package group is the embedded engine's group coordinator: classic groups,
// KIP-848 consumer groups, groups that mix both kinds of member, committed
// offsets, and the members of share groups. Authorization and the checks on a transactional producer are left
// to its callers.
//
// A machine decides everything. It has no disk, clock, lock or randomness:
// requests and the time go in, and replies and changes come out. A
// [Coordinator] drives it under one mutex, stores the changes in a ledger
// under the key prefix "g/", and holds each reply until the state that the
// reply rests on is durable.
//
// Memory runs ahead of the ledger, and a commit may fail while a later one
// succeeds. The two kinds of state cope with that differently:
//
//   - Offsets do not depend on each other. Each change is committed at once,
//     and a failed one is undone key by key.
//   - The members of a group do: a partition must not be stored with its new
//     owner unless it is stored as gone from the old one. So one membership
//     commit is in flight at a time, the next takes whatever changed
//     meanwhile, and a failure reloads the groups concerned.
//
// Offsets are keyed by topic id, so they cannot pass to a new topic of the
// same name.
package group
