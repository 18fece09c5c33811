package guard

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/registry"
)

var schemaOperations = map[registry.Action]kmsg.ACLOperation{
	registry.Read: describe, registry.Write: write, registry.Delete: remove, registry.Configure: alterConfigs,
}

// allowsSchemas makes each subject follow the ACLs of the topic that it is named
// after, whatever its context, since Kafka has no ACLs for subjects.
func allowsSchemas(client *filter.Client, action registry.Action, subject string) bool {
	who := client.Principal()
	if who == nil {
		return false
	}
	if subject == registry.Global {
		return who.Rights.Cluster(schemaOperations[action])
	}
	return who.Rights.Topic(schemaOperations[action], registry.TopicOf(subject))
}
