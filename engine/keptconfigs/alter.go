package keptconfigs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/state"
)

// alteration is what either API asks of our configs. The cluster gets the rest of each
// topic's changes, and ours are stored only if it accepts those.
type alteration struct {
	*call
	// replace starts from no configs, as AlterConfigs does.
	replace, validateOnly bool
	edits                 map[string][]edit
}

// take notes a topic's edits, unless they are faulty.
func (a *alteration) take(topic string, edits []edit) api.Refusal {
	seen := map[string]bool{}
	for _, e := range edits {
		if seen[e.Name] {
			return refuse(kerr.InvalidRequest, fmt.Errorf("config %q is given more than once", e.Name))
		}
		seen[e.Name] = true
	}
	// No config constrains another, so the edits can be judged alone.
	switch _, err := applyEdits(nil, edits); {
	case errors.Is(err, errNoValue):
		return refuse(kerr.InvalidRequest, err)
	case err != nil:
		return refuse(kerr.InvalidConfig, err)
	}
	if len(edits) > 0 || a.replace && a.find(topic) != nil {
		a.edits[topic] = edits
	}
	return api.Refusal{}
}

// takeOurs notes a resource's edits of our configs, and returns the others.
func takeOurs[C any](a *alteration, kind kmsg.ConfigResourceType, name string, configs []C, asEdit func(C) edit) []C {
	if kind != kmsg.ConfigResourceTypeTopic {
		return configs
	}
	ours, theirs := part(configs, asEdit)
	a.refuseIf(name, a.take(name, ours))
	return theirs
}

// answer is a resource's part of either API's reply. The two have the same fields.
type answer interface {
	kmsg.AlterConfigsResponseResource | kmsg.IncrementalAlterConfigsResponseResource
}

// storeAccepted makes the edits of the topics that the cluster has accepted, and amends
// their answers if that fails.
func storeAccepted[A answer](a *alteration, answers []A) {
	var places []int
	var topics []string
	for i := range answers {
		r := kmsg.AlterConfigsResponseResource(answers[i])
		if _, edited := a.edits[r.ResourceName]; edited && r.ResourceType == kmsg.ConfigResourceTypeTopic && r.ErrorCode == 0 {
			places, topics = append(places, i), append(topics, r.ResourceName)
		}
	}
	if len(topics) == 0 || a.validateOnly {
		return
	}
	ids, err := a.topicIDs(a.ctx, topics)
	if err == nil {
		err = a.state.Update(a.ctx, func(tx *state.Txn) error { return a.write(tx, topics, ids) })
	}
	var failure api.Refusal
	if err != nil {
		failure = a.notStored(err)
	}
	for _, i := range places {
		r := kmsg.AlterConfigsResponseResource(answers[i])
		r.ErrorCode, r.ErrorMessage = failure.Code, failure.Message
		if _, exists := ids[r.ResourceName]; err == nil && !exists {
			r.ErrorCode = kerr.UnknownTopicOrPartition.Code
		}
		answers[i] = A(r)
	}
}

func (a *alteration) write(tx *state.Txn, topics []string, ids map[string]string) error {
	for _, topic := range topics {
		id, exists := ids[topic]
		if !exists {
			continue
		}
		var current map[string]string
		if !a.replace {
			current = read(tx, topic).configsOf(id)
		}
		configs, err := applyEdits(current, a.edits[topic])
		if err != nil {
			return err
		}
		write(tx, topic, entry{TopicID: id, Configs: configs})
	}
	return nil
}

func (c *call) alterConfigs(req *kmsg.AlterConfigsRequest) engine.Result {
	c.syncBriefly() // The configs that are left out go back to their defaults, if we know of them.
	a := &alteration{call: c, replace: true, validateOnly: req.ValidateOnly, edits: map[string][]edit{}}
	asEdit := func(c kmsg.AlterConfigsRequestResourceConfig) edit { return edit{Name: c.Name, Value: c.Value} }
	sent := *req
	sent.Resources = slices.Clone(req.Resources)
	for i, r := range req.Resources {
		sent.Resources[i].Configs = takeOurs(a, r.ResourceType, r.ResourceName, r.Configs, asEdit)
	}
	return forwardAllowed(c, &sent, func(resp *kmsg.AlterConfigsResponse) { storeAccepted(a, resp.Resources) })
}

func (c *call) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) engine.Result {
	a := &alteration{call: c, validateOnly: req.ValidateOnly, edits: map[string][]edit{}}
	sent := *req
	sent.Resources = slices.Clone(req.Resources)
	for i, r := range req.Resources {
		sent.Resources[i].Configs = takeOurs(a, r.ResourceType, r.ResourceName, r.Configs, func(e edit) edit { return e })
	}
	return forwardAllowed(c, &sent, func(resp *kmsg.IncrementalAlterConfigsResponse) { storeAccepted(a, resp.Resources) })
}
