// Package statefile keeps a server's topics, users, ACLs, quotas, tenants and schemas in a
// TOML file. [Export] writes one, [Read] checks one, and a [Plan] makes a server match it.
//
// It is a client like any other, over the network or inside the server, so rights,
// tenants and the audit trail hold for it. Making a plan changes nothing: whatever the
// server can validate is sent to it for that first, and the rest is checked here.
//
// Each kind of thing has one type for what the file says and what the server has. Names are
// those that the caller uses: an entry's tenant becomes a prefix as the file is read.
package statefile
