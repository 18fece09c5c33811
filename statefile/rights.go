package statefile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/registry"
)

// Many requests cannot be validated. This file looks up the rights that they will need.

// need is a right to a topic, and the change that takes it.
type need struct {
	operation kmsg.ACLOperation
	line      int
	purpose   string
}

// needOnTopic notes a right for checkNeeds. The topic does not have to exist.
func (p *Plan) needOnTopic(topic string, operation kmsg.ACLOperation, line int, purpose string) {
	if !slices.ContainsFunc(p.needs[topic], func(n need) bool { return n.operation == operation }) {
		p.needs[topic] = append(p.needs[topic], need{operation, line, purpose})
	}
}

// needOnSubject takes a verb, such as "deleting from". A subject follows the ACLs of a topic, and a context those of the cluster.
func (p *Plan) needOnSubject(subject string, operation kmsg.ACLOperation, line int, verb string) {
	if name := nameOf(subject); name != "" {
		p.needOnTopic(registry.TopicOf(name), operation, line, fmt.Sprintf("%s the subject %q", verb, subject))
	} else {
		p.needOnCluster(p.have.self.MayAlterConfigs, line, "changing the registry's settings takes AlterConfigs")
	}
}

// needAlter is for changes to users and ACLs.
func (p *Plan) needAlter(line int, kind string) {
	p.needOnCluster(p.have.self.MayAlter, line, "changing "+kind+" takes Alter")
}

// needOnCluster reports each lack once, since it may hold for every line.
func (p *Plan) needOnCluster(isHeld bool, line int, lack string) {
	if !isHeld && !p.lacks[lack] {
		p.lacks[lack] = true
		p.addf(line, "%s on the cluster: %w", lack, kerr.ClusterAuthorizationFailed)
	}
}

// checkNeeds asks the server what the caller may do to each topic that needOnTopic was given.
func (p *Plan) checkNeeds(ctx context.Context) error {
	if self := p.have.self; self.MayAlter && len(self.Principals) == 0 { // No ACL holds for a superuser or an owner.
		return nil
	}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(p.needs)), batchSize) {
		req := &kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true}
		for _, name := range batch {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
		resp, err := req.RequestWith(ctx, p.have.Kafka)
		if err != nil {
			return fmt.Errorf("look up this login's rights: %w", err)
		}
		for _, t := range resp.Topics {
			if t.Topic == nil {
				continue
			}
			for _, n := range p.needs[*t.Topic] {
				if forbids(t, n.operation) {
					p.addf(n.line, "%s takes the right to %s on the topic %q: %w", n.purpose, operationNames[n.operation], *t.Topic, kerr.TopicAuthorizationFailed)
				}
			}
		}
	}
	return nil
}

// forbids is false where a cluster does not tell the operations.
func forbids(t kmsg.MetadataResponseTopic, operation kmsg.ACLOperation) bool {
	return t.ErrorCode == kerr.TopicAuthorizationFailed.Code || t.AuthorizedOperations > 0 && t.AuthorizedOperations&(1<<operation) == 0
}
