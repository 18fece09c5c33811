package statefile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type acl struct {
	principal    string
	resource     kmsg.ACLResourceType
	name         string
	prefix, deny bool
	host         string
	operation    kmsg.ACLOperation
}

const (
	wildcard    = "*"
	clusterName = "kafka-cluster"
)

// resourceKeys and operationNames go by Kafka's numbers.
var (
	resourceKeys   = []string{2: "topic", "group", "cluster", "transactional_id", "delegation_token", "user"}
	operationNames = []string{
		2: "all", "read", "write", "create", "delete", "alter", "describe", "cluster-action", "describe-configs", "alter-configs",
		"idempotent-write", "create-tokens", "describe-tokens", "two-phase-commit",
	}
)

func (a acl) compare(b acl) int {
	return cmp.Or(cmp.Compare(a.principal, b.principal), cmp.Compare(a.resource, b.resource), cmp.Compare(a.name, b.name),
		cmp.Compare(a.pattern(), b.pattern()), cmp.Compare(a.permission(), b.permission()), cmp.Compare(a.host, b.host), cmp.Compare(a.operation, b.operation))
}

func (a acl) pattern() kmsg.ACLResourcePatternType {
	if a.prefix {
		return kmsg.ACLResourcePatternTypePrefixed
	}
	return kmsg.ACLResourcePatternTypeLiteral
}

func (a acl) permission() kmsg.ACLPermissionType {
	if a.deny {
		return kmsg.ACLPermissionTypeDeny
	}
	return kmsg.ACLPermissionTypeAllow
}

// right describes all but the principal.
func (a acl) right() string {
	text := fmt.Sprintf("%s %s on %s", strings.ToLower(a.permission().String()), operationNames[a.operation], resourceKeys[a.resource])
	if a.prefix {
		text += " prefix"
	}
	if a.resource != kmsg.ACLResourceTypeCluster {
		text += " " + a.name
	}
	if a.host != wildcard {
		text += " from " + a.host
	}
	return text
}

// readACLs reads an entry, which stands for each of its operations on each of its resources.
func readACLs(t *table) {
	tenantPrefix := t.prefix()
	common := acl{principal: readPrincipal(t, tenantPrefix), prefix: t.flag("prefix"), deny: t.flag("deny"), host: cmp.Or(t.text("host"), wildcard)}
	if !isHost(common.host) {
		t.fail("host", "a host is *, an IP address or a CIDR range, and not %.100q", common.host)
	}
	resources, operations := readResources(t, tenantPrefix, common), readOperations(t)
	for _, a := range resources {
		for _, a.operation = range operations {
			if line := t.file.acls[a]; line != 0 {
				t.addf(t.line(), "the ACL for %q to %s is on line %d already", a.principal, a.right(), line)
			}
			t.file.acls[a] = t.line()
		}
	}
}

func readPrincipal(t *table, tenantPrefix string) string {
	written := t.requiredText("principal")
	kind, name, _ := strings.Cut(written, ":")
	switch {
	case strings.EqualFold(kind, "Group") && kind != written:
		if name == "" || name == wildcard && tenantPrefix == "" {
			t.fail("principal", "a group is written Group:NAME")
		}
		return "Group:" + t.fullName(tenantPrefix, name)
	case strings.EqualFold(kind, "User") && kind != written:
		return "User:" + t.fullName(tenantPrefix, name)
	}
	return "User:" + t.fullName(tenantPrefix, written)
}

func isHost(host string) bool {
	_, addressErr := netip.ParseAddr(host)
	network, networkErr := netip.ParsePrefix(host)
	return host == wildcard || addressErr == nil || networkErr == nil && !network.Addr().Is4In6()
}

func readResources(t *table, tenantPrefix string, common acl) (all []acl) {
	for number, key := range resourceKeys {
		common.resource = kmsg.ACLResourceType(number)
		switch {
		case key == "":
		case common.resource != kmsg.ACLResourceTypeCluster:
			for _, name := range t.texts(key) {
				a := common
				if tenantPrefix != "" && name == wildcard && !a.prefix {
					name, a.prefix = "", true
				}
				a.name = t.fullName(tenantPrefix, name)
				all = append(all, a)
			}
		case t.flag(key):
			a := common
			a.name = clusterName
			all = append(all, a)
		}
	}
	if len(all) == 0 {
		t.addf(t.line(), "an ACL needs a topic, a group, a transactional_id or cluster = true")
	}
	return all
}

func readOperations(t *table) (operations []kmsg.ACLOperation) {
	letters := strings.NewReplacer("-", "", "_", "").Replace
	written := t.texts("operations")
	if len(written) == 0 {
		t.fail("operations", `an ACL needs operations, like ["read", "describe"]`)
	}
	for _, name := range written {
		number := slices.IndexFunc(operationNames, func(known string) bool { return known != "" && strings.EqualFold(letters(known), letters(name)) })
		if number < 0 {
			t.fail("operations", "%.100q is not an operation; they are %s", name, strings.Join(operationNames[kmsg.ACLOperationAll:], ", "))
			continue
		}
		operations = append(operations, kmsg.ACLOperation(number))
	}
	return operations
}
