package embedded

import (
	"cmp"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store"
)

// alteration is what either API asks of one resource.
type alteration struct {
	resource
	edits []kmsg.IncrementalAlterConfigsRequestResourceConfig
	// replace starts from no configs, as AlterConfigs does.
	replace, validateOnly bool
	holder                limit.Holder
}

func (c *call) alterConfigs(req *kmsg.AlterConfigsRequest) (*kmsg.AlterConfigsResponse, error) {
	alterations := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		alterations[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, replace: true, validateOnly: req.ValidateOnly}
		for _, config := range r.Configs {
			alterations[i].edits = append(alterations[i].edits, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for i, err := range c.alterAll(alterations) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: alterations[i].kind, ResourceName: alterations[i].name, ErrorCode: codeOf(err), ErrorMessage: messageOf(err),
		})
	}
	return resp, nil
}

func (c *call) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) (*kmsg.IncrementalAlterConfigsResponse, error) {
	alterations := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		alterations[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, edits: r.Configs, validateOnly: req.ValidateOnly}
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for i, err := range c.alterAll(alterations) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: alterations[i].kind, ResourceName: alterations[i].name, ErrorCode: codeOf(err), ErrorMessage: messageOf(err),
		})
	}
	return resp, nil
}

// alterAll changes each resource wholly or not at all, in a commit of its own.
func (c *call) alterAll(alterations []alteration) []error {
	mentions := map[resource]int{}
	for _, a := range alterations {
		mentions[a.resource]++
	}
	errs := make([]error, len(alterations))
	for i, a := range alterations {
		if mentions[a.resource] > 1 {
			errs[i] = engine.Errorf(kerr.InvalidRequest, "the request names this resource more than once")
			continue
		}
		errs[i] = a.checkEdits()
		if errs[i] == nil {
			a.holder = c.session.peer.Holder()
			errs[i] = c.alter(a)
		}
	}
	return errs
}

func (a alteration) checkEdits() error {
	seen := map[string]bool{}
	for _, edit := range a.edits {
		switch {
		case seen[edit.Name]:
			return engine.Errorf(kerr.InvalidRequest, "config %q is given more than once", edit.Name)
		case edit.Op < kmsg.IncrementalAlterConfigOpSet || edit.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return engine.Errorf(kerr.InvalidRequest, "config %q has the unknown operation %d", edit.Name, edit.Op)
		case edit.Value == nil && edit.Op != kmsg.IncrementalAlterConfigOpDelete:
			return engine.Errorf(kerr.InvalidRequest, "config %q needs a value", edit.Name)
		}
		seen[edit.Name] = true
	}
	return nil
}

// applyTo returns an edited copy of a resource's configs.
func (a alteration) applyTo(table settings.Table, current map[string]string) (map[string]string, error) {
	own := map[string]string{}
	if !a.replace {
		maps.Copy(own, current)
	}
	for _, edit := range a.edits {
		if err := table.Edit(own, edit.Op, edit.Name, *cmp.Or(edit.Value, new(""))); err != nil {
			return nil, err
		}
	}
	return own, nil
}

func (e *Engine) alter(a alteration) error {
	e.adminMu.Lock()
	defer e.adminMu.Unlock()
	switch a.kind {
	case kmsg.ConfigResourceTypeTopic:
		return e.alterTopic(a)
	case kmsg.ConfigResourceTypeBroker:
		return e.alterBroker(a)
	case kmsg.ConfigResourceTypeGroupConfig:
		return e.alterGroup(a)
	}
	return errResourceKind(a.kind)
}

func (e *Engine) alterTopic(a alteration) error {
	if a.name == "" {
		return engine.Errorf(kerr.InvalidRequest, "a topic's configs need its name; defaults for all topics are broker configs")
	}
	t, missing := e.findTopic(a.name)
	var current map[string]string
	if t != nil {
		current = t.Config
	} else if missing != kerr.UnknownTopicOrPartition { //nolint:errorlint // findTopic returns it bare.
		return missing
	}
	own, err := a.applyTo(settings.Topics, current)
	if err == nil {
		own, err = settings.Topics.NormalizeAll(own)
	}
	if err == nil {
		err = e.configs.ofBroker().CheckTopic(current, own)
	}
	// Kafka finds fault with the configs before it misses the topic.
	if err = cmp.Or(err, missing); err != nil || a.validateOnly {
		return err
	}
	return e.putTopics(nil, store.TopicSpec{ID: t.ID, Name: t.Name, Partitions: len(t.Logs), Config: own})
}

func (e *Engine) alterBroker(a alteration) (err error) {
	if err := e.checkBrokerName(a.name); err != nil {
		return err
	}
	broker := e.configs.ofBroker()
	key, own := nodeConfigKey, &broker.Node
	if a.name == "" {
		key, own = clusterConfigKey, &broker.Cluster
	}
	if *own, err = a.applyTo(settings.Brokers, *own); err != nil {
		return err
	}
	defaults, topics := broker.TopicDefaults(), e.catalog.all()
	if _, err = settings.Brokers.NormalizeAll(*own); err == nil {
		err = broker.CheckDefaults(e.configs.ofBroker())
	}
	if err != nil {
		return engine.Errorf(kerr.InvalidRequest, "%v", err)
	}
	for _, t := range topics {
		if _, err := settings.ResolveTopic(defaults, t.Config); err != nil {
			return engine.Errorf(kerr.InvalidRequest, "topic %q: %v", t.Name, err)
		}
	}
	if a.validateOnly {
		return nil
	}
	if err := e.storeConfigs(key, *own); err != nil {
		return err
	}
	e.configs.setBroker(broker)
	for _, t := range topics {
		if err := e.publish(t.Topic); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) alterGroup(a alteration) error {
	if a.name == "" {
		return errNoGroupName
	}
	current := e.configs.ofGroup(a.name)
	own, err := a.applyTo(settings.Groups, current)
	if err == nil {
		own, err = settings.Groups.NormalizeAll(own)
	}
	if err == nil {
		err = e.configs.ofBroker().CheckGroup(own)
	}
	holder, bytes := e.groupConfigHolders.of(a.name).holder, groupConfigBytes(a.name, own)
	switch {
	case err != nil:
	case len(own) == 0:
		holder = limit.Holder{}
	case len(current) == 0:
		holder, err = a.holder, e.checkGroupConfigRoom(a.holder, bytes)
	}
	if err != nil || a.validateOnly {
		return err
	}
	if err := e.storeConfigs(groupConfigPrefix+a.name, own, e.groupConfigHolders.records(a.name, holder)...); err != nil {
		return err
	}
	e.configs.setGroup(a.name, own)
	e.groupConfigHolders.set(a.name, holder, bytes)
	return nil
}

func (e *Engine) checkGroupConfigRoom(holder limit.Holder, bytes int) error {
	free := maxGroupConfigBytes - e.configs.bytesOfGroups()
	if bytes > free {
		e.limits.groupConfigs.Refused()
		return engine.Errorf(kerr.PolicyViolation, "the configs of groups may take %d MiB in all; delete those of unused groups", maxGroupConfigBytes>>20)
	}
	if err := e.groupConfigHolders.shares.Check(e.limits.groupConfigs, holder, int64(bytes), int64(free)); err != nil {
		return engine.Errorf(kerr.PolicyViolation, "%v", err)
	}
	return nil
}
