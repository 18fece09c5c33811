package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

func aboutTopic(name string) string { return "topic '" + name + "'" }

// metadata describes the named topics, or all of them if names is nil. The
// gateway's own are left out.
func (c *caller) metadata(names []string, create bool) ([]kmsg.MetadataResponseTopic, error) {
	req := &kmsg.MetadataRequest{AllowAutoTopicCreation: create}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := call(c, req, func(resp *kmsg.MetadataResponse) error {
		for _, t := range resp.Topics {
			err := kafkaError(t.ErrorCode, nil, "topic")
			spoilsListing := err != nil && names == nil && c.client.Injected()
			if engine.NotReady(err) || create && is(err, kerr.PolicyViolation) || spoilsListing {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic == nil || isReserved(*t.Topic) }), nil
}

type topicSet map[string]*kmsg.MetadataResponseTopic

func (c *caller) topicsByName(names []string) (topicSet, error) {
	if len(names) == 0 {
		return nil, nil
	}
	topics, err := c.metadata(names, false)
	set := topicSet{}
	for i, t := range topics {
		set[*t.Topic] = &topics[i]
	}
	return set, err
}

func (set topicSet) id(name string) (nativewire.TopicID, error) {
	if err := topicError(name, set[name]); err != nil {
		return nativewire.TopicID{}, err
	}
	return set[name].TopicID, nil
}

func topicError(name string, t *kmsg.MetadataResponseTopic) error {
	if t == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code || t.ErrorCode == 0 && len(t.Partitions) == 0 {
		return topicNotFound(name)
	}
	return kafkaError(t.ErrorCode, nil, aboutTopic(name))
}

// topic describes one topic, which has at least one partition.
func (c *caller) topic(name string, create bool) (*kmsg.MetadataResponseTopic, error) {
	if err := checkTopic(name); err != nil {
		return nil, err
	}
	topics, err := c.metadata([]string{name}, create)
	if err != nil || len(topics) != 1 {
		return nil, cmp.Or(err, engine.ErrUnanswered)
	}
	return &topics[0], topicError(name, &topics[0])
}

// whichIsMissing tells an unknown topic from an unknown partition, which Kafka
// reports alike. Other errors pass through.
func (c *caller) whichIsMissing(err error, topic string, noPartition error) error {
	if !is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	_, err = c.topic(topic, false)
	return cmp.Or(err, noPartition)
}

func invalidPartition(p nativewire.TopicPartition) error {
	return fail(nativewire.CodeInvalidPartition, "topic '%s' has no partition %d", p.Topic, p.Partition)
}

func (s *Session) getMetadata(req *nativewire.GetMetadata) (nativewire.Response, error) {
	topic, err := s.topic(req.Topic, false)
	if err != nil {
		return nil, err
	}
	return &nativewire.Metadata{Name: req.Topic, Partitions: uint32(len(topic.Partitions))}, nil
}

func (s *Session) describeTopic(req *nativewire.DescribeTopic) (nativewire.Response, error) {
	topic, err := s.topic(req.Topic, req.Create)
	if err != nil {
		return nil, err
	}
	return &nativewire.TopicDescribed{TopicID: topic.TopicID, Partitions: uint32(len(topic.Partitions))}, nil
}

// existing describes those of the named topics that exist and may be seen, or
// all of them if there are no names.
func (c *caller) existing(names []string) ([]kmsg.MetadataResponseTopic, error) {
	valid := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return checkTopic(name) != nil })
	if len(valid) == 0 && len(names) > 0 {
		return nil, nil
	}
	topics, err := c.metadata(valid, false)
	return slices.DeleteFunc(topics, func(t kmsg.MetadataResponseTopic) bool { return t.ErrorCode != 0 }), err
}

func (s *Session) listTopics() (nativewire.Response, error) {
	topics, err := s.existing(nil)
	resp := &nativewire.Topics{}
	for _, t := range topics {
		if !t.IsInternal { // This reply cannot mark them, as the cluster's metadata does.
			resp.Topics = append(resp.Topics, *t.Topic)
		}
	}
	slices.Sort(resp.Topics)
	return resp, err
}

func (s *Session) getClusterMetadata(req *nativewire.GetClusterMetadata) (nativewire.Response, error) {
	topics, err := s.existing(req.Topics)
	node := strconv.Itoa(engine.NodeID)
	nodes := func(ids []int32) []string { return slices.Repeat([]string{node}, len(ids)) }
	resp := &nativewire.ClusterMetadata{
		ControllerID: nativewire.Some(node),
		Brokers:      []nativewire.BrokerInfo{{NodeID: node, Host: s.peer.Advertised.Host, Port: uint16(s.peer.Advertised.Port)}},
	}
	for _, t := range topics {
		topic := nativewire.TopicMetadata{Name: *t.Topic, IsInternal: strings.HasPrefix(*t.Topic, "__")}
		for _, p := range t.Partitions {
			partition := nativewire.PartitionMetadata{Partition: uint32(p.Partition), Replicas: nodes(p.Replicas), Offline: p.Leader < 0}
			if !partition.Offline {
				partition.Leader, partition.ISR = nativewire.Some(node), nodes(p.ISR)
			}
			topic.Partitions = append(topic.Partitions, partition)
		}
		slices.SortFunc(topic.Partitions, func(a, b nativewire.PartitionMetadata) int { return cmp.Compare(a.Partition, b.Partition) })
		resp.Topics = append(resp.Topics, topic)
	}
	return resp, err
}

func (s *Session) createTopic(req *nativewire.CreateTopic) (nativewire.Response, error) {
	if err := checkTopic(req.Name); err != nil {
		return nil, without(err, "exists")
	}
	partitions := int32(-1)
	if req.Partitions.Valid {
		partitions = clamp32(req.Partitions.Value)
	}
	partitions, err := s.createKafkaTopic(req.Name, partitions)
	if is(err, kerr.TopicAlreadyExists) {
		return nil, failBare(nativewire.CodeTopicAlreadyExists, "Topic '%s' already exists", req.Name)
	}
	if err != nil {
		return nil, without(recode(err, kerr.InvalidPartitions, nativewire.CodeInvalidPartitionCount), "exists")
	}
	if partitions <= 0 { // Kafka withholds the count from one who may not describe configs.
		topic, err := s.topic(req.Name, false)
		partitions = clamp32(req.Partitions.Value)
		if err == nil {
			partitions = int32(len(topic.Partitions))
		}
	}
	return &nativewire.TopicCreated{Name: req.Name, Partitions: uint32(partitions)}, nil
}

func (c *caller) createKafkaTopic(name string, partitions int32) (created int32, err error) {
	req := &kmsg.CreateTopicsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: -1},
	}}
	_, err = call(c, req, func(resp *kmsg.CreateTopicsResponse) error {
		for _, t := range resp.Topics {
			created = t.NumPartitions
			return kafkaError(t.ErrorCode, t.ErrorMessage, aboutTopic(name))
		}
		return engine.ErrUnanswered
	})
	return created, err
}

func (s *Session) deleteTopic(req *nativewire.DeleteTopic) (nativewire.Response, error) {
	if err := checkTopic(req.Name); err != nil {
		return nil, err
	}
	kreq := &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis, TopicNames: []string{req.Name}}
	_, err := call(&s.caller, kreq, func(resp *kmsg.DeleteTopicsResponse) error {
		for _, t := range resp.Topics {
			return kafkaError(t.ErrorCode, t.ErrorMessage, aboutTopic(req.Name))
		}
		return engine.ErrUnanswered
	})
	if is(err, kerr.UnknownTopicOrPartition) {
		err = topicNotFound(req.Name)
	}
	return &nativewire.TopicDeleted{}, err
}

func (s *Session) createPartitions(req *nativewire.CreatePartitions) (nativewire.Response, error) {
	if err := checkTopic(req.Topic); err != nil {
		return nil, err
	}
	kreq := &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreatePartitionsRequestTopic{
		{Topic: req.Topic, Count: clamp32(req.NewPartitionCount)},
	}}
	_, err := call(&s.caller, kreq, func(resp *kmsg.CreatePartitionsResponse) error {
		for _, t := range resp.Topics {
			return kafkaError(t.ErrorCode, t.ErrorMessage, aboutTopic(req.Topic))
		}
		return engine.ErrUnanswered
	})
	return &nativewire.PartitionsCreated{Topic: req.Topic, NewPartitionCount: req.NewPartitionCount}, err
}

func (s *Session) deleteRecords(req *nativewire.DeleteRecords) (nativewire.Response, error) {
	if _, err := s.topic(req.Topic, false); err != nil {
		return nil, coded(err)
	}
	resp := &nativewire.RecordsDeleted{Topic: req.Topic, Results: make([]nativewire.DeleteRecordsResult, len(req.PartitionOffsets))}
	if len(req.PartitionOffsets) == 0 {
		return resp, nil
	}
	topic := kmsg.DeleteRecordsRequestTopic{Topic: req.Topic}
	partitions := make([]nativewire.TopicPartition, len(req.PartitionOffsets))
	index := map[int32]int{}
	for i, p := range req.PartitionOffsets {
		index[clamp32(p.Partition)] = i
		partitions[i] = nativewire.TopicPartition{Topic: req.Topic, Partition: uint32(clamp32(p.Partition))}
		resp.Results[i] = nativewire.DeleteRecordsResult{Partition: p.Partition, Error: nativewire.Some(engine.ErrUnanswered.Error())}
		topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: clamp32(p.Partition), Offset: clamp64(p.Offset)})
	}
	if err := checkPartitions(partitions); err != nil {
		return nil, err
	}
	kreq := &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{topic}}
	deleted, err := call(&s.caller, kreq, func(resp *kmsg.DeleteRecordsResponse) error {
		if len(resp.Topics) != 1 {
			return engine.ErrUnanswered
		}
		for _, p := range resp.Topics[0].Partitions {
			if err := partitionError(p.ErrorCode, nil, req.Topic, p.Partition); engine.NotReady(err) || is(err, kerr.TopicAuthorizationFailed) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, p := range deleted.Topics[0].Partitions {
		i, start := index[p.Partition], p.LowWatermark
		resp.Results[i].Error = nativewire.Option[string]{}
		if refused := partitionError(p.ErrorCode, nil, req.Topic, p.Partition); refused != nil {
			resp.Results[i].Error = nativewire.Some(refused.Error())
			if is(refused, kerr.OffsetOutOfRange, kerr.PolicyViolation) {
				if start, err = s.listOffset(partitions[i], earliest); err != nil {
					return nil, err
				}
			}
		}
		resp.Results[i].LowWatermark = uint64(max(start, 0))
	}
	return resp, nil
}
