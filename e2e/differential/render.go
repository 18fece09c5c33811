package differential

import (
	"crypto/sha256"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// idKinds names the fields that hold ids chosen by a server. Fields of one kind
// share their ordinals. A field of a smaller integer type is a broker's id.
var idKinds = map[string]string{
	"TopicID": "topic", "ProducerID": "producer", "SessionID": "session", "ClusterID": "cluster",
	"MemberID": "member", "LeaderID": "member", "Dir": "directory",
}

// prose names the fields that are meant for people.
var prose = []string{"ErrorMessage", "AcknowledgeErrorMessage", "Documentation"}

// gauges names the fields that measure a server's own disk.
var gauges = []string{"TotalBytes", "UsableBytes"}

// ordered names the lists of structures whose order has a meaning.
var ordered = []string{"ConfigSynonyms", "ErrorRecords", "AbortedTransactions", "Headers", "AcquiredRecords"}

// sets names the lists of plain values whose order has no meaning.
var sets = []string{"Partitions", "SubscribedTopics", "SubscribedTopicNames", "SupportedMechanisms"}

// splittable names the structures of which a response may have several for one topic.
var splittable = []string{"FetchResponseTopic", "ListOffsetsResponseTopic"}

// nameFields hold the name of a topic, group, transaction or config resource.
var nameFields = []string{"Topic", "Group", "GroupID", "TransactionalID", "Name", "ResourceName"}

// renderer prints messages for a transcript.
type renderer struct {
	conversation *Conversation
	// ordinals maps a kind and an id to its place among the ids seen.
	ordinals map[string]map[any]int
	// sorting is set while a list's order is worked out, which must not depend
	// on ids not yet seen, nor number them.
	sorting bool
}

func newRenderer(c *Conversation) *renderer {
	return &renderer{conversation: c, ordinals: make(map[string]map[any]int)}
}

func (r *renderer) render(message any) string {
	return strings.ReplaceAll(r.value("", reflect.ValueOf(message)), r.conversation.prefix, "~")
}

func (r *renderer) value(field string, v reflect.Value) string {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return "null"
		}
		return r.value(field, v.Elem())
	case reflect.Struct:
		return r.structure(v)
	case reflect.Slice:
		switch {
		case v.IsNil():
			return "null"
		case field == "RecordBatches" || field == "Records" && v.Type().Elem().Kind() == reflect.Uint8:
			return r.batches(v.Bytes())
		case v.Type().Elem().Kind() == reflect.Uint8:
			return quoteBytes(v.Bytes())
		}
		return r.list(field, v)
	}
	return r.scalar(field, v)
}

func (r *renderer) structure(v reflect.Value) string {
	var fields []string
	for i := range v.NumField() {
		switch name := v.Type().Field(i).Name; {
		case name == "Version" || slices.Contains(prose, name):
		case name == "UnknownTags":
			tags := v.Field(i).Interface().(kmsg.Tags)
			if tags.Len() > 0 {
				fields = append(fields, "UnknownTags="+quoteBytes(tags.AppendEach(nil)))
			}
		default:
			fields = append(fields, name+"="+r.value(name, v.Field(i)))
		}
	}
	return enclose("{", fields, "}")
}

func (r *renderer) list(field string, v reflect.Value) string {
	type element struct {
		reflect.Value
		sortKey string
	}
	v = regroup(v)
	sortable := v.Type().Elem().Kind() == reflect.Struct && !slices.Contains(ordered, field)
	isSet := slices.Contains(sets, field)
	wasSorting := r.sorting
	r.sorting = true
	var elements []element
	for _, e := range v.Seq2() {
		if sortable && !r.foreign(e) {
			elements = append(elements, element{e, r.value(field, e)})
		} else if !sortable && isSet {
			elements = append(elements, element{e, r.value(field, e)})
		} else if !sortable {
			elements = append(elements, element{Value: e})
		}
	}
	r.sorting = wasSorting
	if len(elements) == 0 && v.Len() > 0 {
		return "null" // As kmsg decodes a list that the server left empty.
	}
	slices.SortStableFunc(elements, func(a, b element) int { return strings.Compare(a.sortKey, b.sortKey) })
	items := make([]string, len(elements))
	for i, e := range elements {
		items[i] = r.value(field, e.Value)
	}
	return enclose("[", items, "]")
}

// regroup merges the entries of a list that do nothing but give partitions of
// the same topic, since a server may split those as it likes.
func regroup(list reflect.Value) reflect.Value {
	kind := list.Type().Elem()
	if kind.Kind() != reflect.Struct || !slices.Contains(splittable, kind.Name()) {
		return list
	}
	merged, places := reflect.MakeSlice(list.Type(), 0, list.Len()), map[string]int{}
	for _, entry := range list.Seq2() {
		topic := fmt.Sprint(entry.FieldByName("Topic"), entry.FieldByName("TopicID"))
		if place, seen := places[topic]; seen {
			partitions := merged.Index(place).FieldByName("Partitions")
			partitions.Set(reflect.AppendSlice(partitions, entry.FieldByName("Partitions")))
		} else {
			places[topic], merged = merged.Len(), reflect.Append(merged, entry)
		}
	}
	return merged
}

// foreign reports whether a list's element belongs to another conversation.
func (r *renderer) foreign(element reflect.Value) bool {
	return slices.ContainsFunc(nameFields, func(field string) bool {
		name := reflect.Indirect(element.FieldByName(field))
		if name.Kind() != reflect.String {
			return false
		}
		plain := strings.TrimPrefix(name.String(), deadLetterPrefix)
		return strings.HasPrefix(plain, namePrefix) && !strings.HasPrefix(plain, r.conversation.prefix)
	})
}

func (r *renderer) scalar(field string, v reflect.Value) string {
	kind := idKinds[field]
	switch {
	case v.IsZero() && v.Kind() == reflect.Array:
		return "0"
	case kind == "producer" && v.Int() >= 0,
		kind == "session" && v.Int() != 0,
		kind != "" && !v.CanInt() && !v.IsZero():
		return r.ordinal(kind, v.Interface())
	case v.Kind() == reflect.String:
		return quoteBytes([]byte(v.String()))
	case !v.CanInt():
		return fmt.Sprint(v.Interface())
	case strings.HasSuffix(field, "ErrorCode") && v.Int() != 0:
		return fmt.Sprintf("%d/%s", v.Int(), kerr.TypedErrorForCode(int16(v.Int())).Message)
	case slices.Contains(gauges, field) && v.Int() > 0:
		return "<positive>"
	case field == "Port" && r.isOwnPort(v.Int()):
		return "<own>"
	case v.Int() >= r.conversation.began.UnixMilli()-1000 && v.Int() <= time.Now().UnixMilli()+1000:
		return "<now>"
	}
	return strconv.FormatInt(v.Int(), 10)
}

func (r *renderer) isOwnPort(port int64) bool {
	_, own, err := net.SplitHostPort(r.conversation.server.Addr)
	return err == nil && own == strconv.FormatInt(port, 10)
}

func (r *renderer) ordinal(kind string, id any) string {
	if r.ordinals[kind] == nil {
		r.ordinals[kind] = make(map[any]int)
	}
	seen := r.ordinals[kind]
	if seen[id] == 0 && !r.sorting {
		seen[id] = len(seen) + 1
	}
	return fmt.Sprintf("<%s %d>", kind, seen[id])
}

// batch is what a consumer can learn from a record batch.
type batch struct {
	BaseOffset, NextOffset, MaxTimestamp int64
	LeaderEpoch                          int32
	Codec                                string
	LogAppendTime, Transactional         bool
	ProducerID                           int64
	ProducerEpoch                        int16
	BaseSequence                         int32
}

// batches prints whole batches. Clients ignore one that a size limit cut short.
func (r *renderer) batches(data []byte) string {
	var items []string
	for {
		b, rest, err := kafkawire.NextBatch(data)
		if err == nil && b != nil {
			err = b.CheckCRC()
		}
		if err != nil {
			items = append(items, err.Error())
		}
		if err != nil || b == nil {
			return enclose("[", items, "]")
		}
		data = rest
		items = append(items, r.value("", reflect.ValueOf(batch{
			b.BaseOffset(), b.NextOffset(), b.MaxTimestamp(), b.LeaderEpoch(), b.Codec().String(),
			b.LogAppendTime(), b.Transactional(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(),
		})))
		items = append(items, r.records(b)...)
	}
}

func (r *renderer) records(b kafkawire.Batch) (items []string) {
	if marker, ok := b.Marker(); ok {
		return []string{fmt.Sprintf("{Marker Commit=%t}", marker.Commit)}
	}
	for record, err := range b.Records(64 << 20) {
		if err != nil {
			return append(items, err.Error())
		}
		items = append(items, r.value("", reflect.ValueOf(record)))
	}
	return items
}

func quoteBytes(b []byte) string {
	if len(b) > 200 {
		return fmt.Sprintf("<%d bytes, %.8x>", len(b), sha256.Sum256(b))
	}
	return strconv.Quote(string(b))
}

// enclose keeps short things on one line, so that a diff points at what differs.
func enclose(open string, items []string, end string) string {
	line := strings.Join(items, " ")
	if len(items) == 0 || !strings.Contains(line, "\n") && (open == "{" && len(line) <= 300 || len(line) <= 100) {
		return open + line + end
	}
	return open + "\n  " + strings.ReplaceAll(strings.Join(items, "\n"), "\n", "\n  ") + "\n" + end
}
