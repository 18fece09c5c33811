package settings

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

const (
	lockDuration     = "share.record.lock.duration.ms"
	deliveryLimit    = "share.delivery.count.limit"
	maxLocks         = "share.partition.max.record.locks"
	offsetReset      = "share.auto.offset.reset"
	isolationLevel   = "share.isolation.level"
	renewEnabled     = "share.renew.acknowledge.enable"
	deadLetterTopic  = "errors.deadletterqueue.topic.name"
	deadLetterCopies = "errors.deadletterqueue.copy.record.enable"
)

// DeadLetterPrefix starts the name of every topic that takes dead letters.
const DeadLetterPrefix = "dlq."

// shareGroups has the configs of share groups.
var shareGroups = Table{
	int32Between("share.session.timeout.ms", 45_000, 45_000, 60_000).broker("group.share.session.timeout.ms").
		doc("How long a member of a share group may stay silent."),
	int32Between("share.heartbeat.interval.ms", 5_000, 5_000, 15_000).broker("group.share.heartbeat.interval.ms").
		doc("How often a member of a share group sends a heartbeat."),
	int32Between("share.assignment.interval.ms", 1_000, 0, 15_000).broker("group.share.assignment.interval.ms").
		doc("The least time between two assignments of a share group."),
	int32Between(lockDuration, 30_000, 15_000, 60_000).broker("group." + lockDuration).
		doc("How long a member holds a record before it is given to another."),
	int32Between(deliveryLimit, 5, 2, 10).broker("group." + deliveryLimit).
		doc("How often a record is delivered before the group gives up on it."),
	int32Between(maxLocks, 2000, 100, 4000).broker("group." + maxLocks).
		doc("How far delivery may run ahead of a partition's oldest unfinished record."),
	Definition{
		Name: offsetReset, Type: kmsg.ConfigTypeString, Default: "latest",
		accepts: "latest, earliest, or by_duration: and a span such as P1D or PT30M",
		parse: func(s string) (string, bool) {
			_, ok := parseStart(s)
			return s, ok
		},
	}.doc("Where the group starts in a topic that it has not read."),
	word(isolationLevel, "read_uncommitted", "read_committed").doc("Whether records of open and aborted transactions are delivered."),
	boolean(renewEnabled, true).doc("Whether members may renew their locks."),
	Definition{
		Name: deadLetterTopic, Type: kmsg.ConfigTypeString, accepts: "empty, or a topic's name that does not start with __",
		parse: func(s string) (string, bool) {
			return s, s == "" || kafkawire.CheckTopicName(s) == nil && !strings.HasPrefix(s, "__")
		},
	}.doc("The topic that is told of each record which was rejected or delivered too often."),
	boolean(deadLetterCopies, false).doc("Whether a dead letter carries its record's key and value."),
}

// Share is what a group's configs ask of the delivery of its records.
type Share struct {
	LockDuration  time.Duration
	DeliveryLimit int
	MaxLocks      int
	// StartAge is the age of the first record in a new partition: 0 for the partition's end, or Earliest.
	StartAge      time.Duration
	ReadCommitted bool
	MayRenew      bool
	// DeadLetterTopic is "" if there is none.
	DeadLetterTopic string
	CopyDeadRecords bool
}

// Earliest is the StartAge of a group that reads all that a partition has.
const Earliest = time.Duration(math.MaxInt64)

// Share resolves a group's normalized configs. Clients cannot alter their defaults.
func (b Broker) Share(own map[string]string) Share {
	v := make(values, len(shareGroups))
	for _, d := range shareGroups {
		v[d.Name] = d.Default
		if static, ok := b.Static[d.BrokerName]; ok {
			v[d.Name] = static
		}
		if value, ok := own[d.Name]; ok {
			v[d.Name] = value
		}
	}
	startAge, _ := parseStart(v[offsetReset])
	return Share{
		LockDuration:    time.Duration(v.int64(lockDuration)) * time.Millisecond,
		DeliveryLimit:   int(v.int64(deliveryLimit)),
		MaxLocks:        int(v.int64(maxLocks)),
		StartAge:        startAge,
		ReadCommitted:   v[isolationLevel] == "read_committed",
		MayRenew:        v[renewEnabled] == "true",
		DeadLetterTopic: v[deadLetterTopic],
		CopyDeadRecords: v[deadLetterCopies] == "true",
	}
}

// javaDuration is the part of ISO 8601 that Java's Duration takes, which has no months or years.
var javaDuration = regexp.MustCompile(`^by_duration:(?i:([-+]?)P(?:([-+]?\d+)D)?(?:T(?:([-+]?\d+)H)?(?:([-+]?\d+)M)?(?:([-+]?\d+(?:[.,]\d{0,9})?)S)?)?)$`)

func parseStart(s string) (age time.Duration, ok bool) {
	switch s {
	case "latest":
		return 0, true
	case "earliest":
		return Earliest, true
	}
	parts := javaDuration.FindStringSubmatch(s)
	if parts == nil || strings.ContainsAny(s[len(s)-1:], "PpTt") {
		return 0, false
	}
	var total float64
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.ParseFloat(strings.Replace(parts[i+2], ",", ".", 1), 64) // A part that is left out is 0.
		total += count * float64(unit)
	}
	if parts[1] == "-" {
		total = -total
	}
	if total >= float64(Earliest) {
		return Earliest, true
	}
	return time.Duration(total), total >= 0
}
