package group

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
)

// offsetList is the partitions of a commit or a deletion, each with its outcome.
// Those that do not exist are set apart as they are added, and keep their own
// error whatever happens to the rest.
type offsetList struct {
	known, unknown []*listedTopic

	// current is the topic being added to, and missing the error for a partition it lacks.
	current Topic
	missing *kerr.Error
	// inKnown and inUnknown are current's entries in the two lists, once it has them.
	inKnown, inUnknown *listedTopic
}

type listedTopic struct {
	Topic
	entries []listEntry
}

type listEntry struct {
	index  int32
	offset *offset
	err    *kerr.Error
}

// addTopic starts a topic, which the request gives by id or by name.
func (l *offsetList) addTopic(topics Topics, name string, id [16]byte, byID bool) {
	var ok bool
	l.inKnown, l.inUnknown = nil, nil
	if byID {
		if l.current, ok = topics.ByID(id); !ok {
			l.current, l.missing = Topic{ID: id}, kerr.UnknownTopicID
		}
	} else if l.current, ok = topics.ByName(name); !ok {
		l.current, l.missing = Topic{Name: name}, kerr.UnknownTopicOrPartition
	}
	if ok {
		l.missing = kerr.UnknownTopicOrPartition
	} else {
		l.enter(&l.unknown, &l.inUnknown)
	}
}

func (l *offsetList) enter(list *[]*listedTopic, entry **listedTopic) *listedTopic {
	if *entry == nil {
		*entry = &listedTopic{Topic: l.current}
		*list = append(*list, *entry)
	}
	return *entry
}

// add appends a partition of the topic last started.
func (l *offsetList) add(index int32, o *offset) {
	if index < 0 || index >= l.current.Partitions {
		t := l.enter(&l.unknown, &l.inUnknown)
		t.entries = append(t.entries, listEntry{index: index, err: l.missing})
		return
	}
	t := l.enter(&l.known, &l.inKnown)
	t.entries = append(t.entries, listEntry{index: index, offset: o})
}

// all yields the partitions that exist.
func (l *offsetList) all() iter.Seq2[partition, *listEntry] {
	return func(yield func(partition, *listEntry) bool) {
		for _, t := range l.known {
			for i := range t.entries {
				if !yield(partition{Topic: t.ID, Index: t.entries[i].index}, &t.entries[i]) {
					return
				}
			}
		}
	}
}

func (l *offsetList) refuse(err *kerr.Error) {
	for _, e := range l.all() {
		e.err = err
	}
}

// inReplyOrder lists the outcomes as Kafka does: what does not exist comes
// first, and if there is any such, each topic appears once.
func (l *offsetList) inReplyOrder() []*listedTopic {
	if len(l.unknown) == 0 {
		return l.known
	}
	var merged []*listedTopic
	first := map[Topic]*listedTopic{}
	for _, t := range append(l.unknown, l.known...) {
		if into := first[t.Topic]; into != nil {
			into.entries = append(into.entries, t.entries...)
		} else {
			first[t.Topic] = t
			merged = append(merged, t)
		}
	}
	return merged
}
