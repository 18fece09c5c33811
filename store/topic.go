package store

import (
	"cmp"
	"maps"
	"slices"
)

// TopicID tells a topic from an earlier one of the same name.
type TopicID = [16]byte

// TopicSpec creates a topic or, if its ID is known, replaces its config and
// adds partitions up to that count. The caller keeps names unique.
type TopicSpec struct {
	ID         TopicID
	Name       string
	Partitions int
	// Config is handed over. The store keeps it and does not read it.
	Config map[string]string
}

// Topic is a topic at one moment. It is never modified: a change replaces it.
type Topic struct {
	ID     TopicID
	Name   string
	Config map[string]string
	// Logs holds the partitions, in order.
	Logs []*Log
}

// Topic returns a topic as of the changes written so far, or nil.
func (s *Store) Topic(id TopicID) *Topic {
	s.topicsMu.Lock()
	defer s.topicsMu.Unlock()
	return s.topics[id]
}

// Topics returns every topic as of the changes written so far, sorted by name.
func (s *Store) Topics() []*Topic {
	s.topicsMu.Lock()
	topics := slices.Collect(maps.Values(s.topics))
	s.topicsMu.Unlock()
	slices.SortFunc(topics, func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics
}

// allLogs yields the logs of Topics, in order.
func (s *Store) allLogs(yield func(*Log) bool) {
	for _, t := range s.Topics() {
		for _, l := range t.Logs {
			if !yield(l) {
				return
			}
		}
	}
}

// putTopic touches no file: a partition gets its first segment with its first batch.
func (s *Store) putTopic(spec TopicSpec) {
	t := &Topic{ID: spec.ID, Name: spec.Name, Config: spec.Config}
	if old := s.topics[spec.ID]; old != nil {
		t.Logs = slices.Clone(old.Logs)
	}
	s.noteKeyChange(topicPart(t.ID))
	for len(t.Logs) < spec.Partitions {
		l := s.addLog(t, s.nextLogID)
		s.nextLogID++
		if epoch := s.Epochs().Gap; epoch > 0 {
			l.skip(epoch)
		}
	}
	s.topicsMu.Lock()
	defer s.topicsMu.Unlock()
	s.topics[t.ID] = t
}

func (s *Store) addLog(t *Topic, id int64) *Log {
	l := &Log{store: s, id: id, topic: t.Name, partition: int32(len(t.Logs))}
	t.Logs, s.logs[id] = append(t.Logs, l), l
	return l
}

func (s *Store) deleteTopic(id TopicID) {
	t := s.topics[id]
	if t == nil {
		return
	}
	s.noteKeyChange(topicPart(id))
	for _, l := range t.Logs {
		delete(s.logs, l.id)
		l.delete()
	}
	s.topicsMu.Lock()
	defer s.topicsMu.Unlock()
	delete(s.topics, id)
}
