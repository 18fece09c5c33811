// Package tenancy is what the server and the commands agree on about tenants.
//
// Kafka has no requests for tenants. They are managed as configs of two resource
// types that Kafka does not use, with DescribeConfigs and IncrementalAlterConfigs,
// so they need no other port, login or right than the rest of the administration.
package tenancy

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Tenant is the resource type of a tenant. Describing the empty name lists all that
	// the client may see, and altering one that does not exist creates it.
	Tenant kmsg.ConfigResourceType = 100
	// Member is the resource type of a user's place in a tenant. Describing the empty
	// name lists all that the client may see.
	Member kmsg.ConfigResourceType = 101
)

// A tenant's configs, beside its settings.
const (
	// Prefix starts the full name of everything in the tenant. It is described as read-only.
	// It can be set only to what it is, or for a new tenant to one that the tenant could get.
	Prefix = "prefix"
	// Deleted is set to "true" to delete the tenant and all that it holds. It is
	// described as "true" while a deletion is unfinished.
	Deleted = "deleted"

	// These count what the tenant holds, and are read-only.
	Topics   = "holds.topics"
	Groups   = "holds.groups"
	Subjects = "holds.subjects"
	Users    = "holds.users"
	ACLs     = "holds.acls"
)

// A member's configs. Deleted is one too.
const (
	// InTenant is the tenant's name. Setting it adds the user to that tenant.
	InTenant = "tenant"
	// Owner is "true" or "false".
	Owner = "owner"
	// Login is a name under which the user logs in: to an outsider the shortest, and to a
	// member the full one. It is read-only.
	Login = "login"
	// Salts is read-only, and is described only when it is asked for by name: then alone,
	// and for any user name. It is a JSON object from a SCRAM mechanism's name to a Salt.
	Salts = "salts"
	// OwnSalts is described beside Salts. It has those of the user's own credentials.
	OwnSalts = "own.salts"
	// PasswordDigests can only be validated, and alone, for any user name. It is a JSON
	// object from a SCRAM mechanism's name to the SHA-256 hash of a stored key, and is
	// refused with UNACCEPTABLE_CREDENTIAL unless the user has those keys. It is audited,
	// and slowed after failures, as a login is.
	PasswordDigests = "password.digests"
	// AddedByOwner is "true" for a member whose short name stands for it in no certificate,
	// token or ACL from outside. It is described to outsiders, who can set it for a new member.
	AddedByOwner = "added.by.owner"
	// Caller is described like Salts, for the empty name. It is a Self in JSON. A request for it
	// alone takes no right.
	Caller = "caller"
)

// Self tells a client who it is, under the names that it uses, and where it is.
type Self struct {
	User   string `json:"user"`
	Tenant string `json:"tenant,omitempty"`
	// Principals are those whose ACLs give it its rights. A superuser or an owner has none.
	Principals []string `json:"principals,omitempty"`
	// TopicRules are its tenant's settings that can give a topic a config.
	TopicRules map[string]string `json:"topic_rules,omitempty"`
	// MayAlter and MayAlterConfigs say that it has those rights to the cluster.
	MayAlter        bool `json:"may_alter"`
	MayAlterConfigs bool `json:"may_alter_configs"`
	Server
}

// Server is what a Self says of the server.
type Server struct {
	Logins bool `json:"logins"`
	// Embedded is false in front of a cluster.
	Embedded bool `json:"embedded"`
}

// Salt is what a new credential must be made with, for SCRAM to take the user's short
// name although other tenants' users may have it too.
type Salt struct {
	Bytes      []byte `json:"salt"`
	Iterations int32  `json:"iterations"`
}

// The keys of the gateway's state that hold the tenants and their members. A name
// follows each of the last two, and the values are JSON.
const (
	StatePrefix = "tenant/"
	RecordKeys  = StatePrefix + "record/"
	MemberKeys  = StatePrefix + "member/"
)

// PrefixOf returns the start of a full name that could be a tenant's prefix, or "".
func PrefixOf(full string) string { return full[:strings.IndexByte(full, '.')+1] }

// validName has no dot, which ends a prefix, and no underscore, which Kafka takes for a dot in topics' names.
var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)

// CheckName refuses what cannot be a tenant's name.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("a tenant's name is 1 to 40 small letters, digits and hyphens, and starts with no hyphen; %.100q is not", name)
	}
	return nil
}
