package offsetstopic

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestPartitionFollowsJavasHash(t *testing.T) {
	for group, want := range map[string]int32{
		"":                   0,
		"hello":              99162322 % 50,
		"Hello World":        862545276 % 50, // The hash is negative.
		"polygenelubricants": 0,              // The hash is the lowest int32.
		"😀":                  (0xd83d*31 + 0xde00) % 50,
	} {
		if got := Partition(group, 50); got != want {
			t.Errorf("%q is in partition %d, not %d", group, got, want)
		}
	}
}

func TestTopicsIn(t *testing.T) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"wanted"}}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "given"}}}
	classic := kmsg.GroupMetadataValue{Version: 3, ProtocolType: "consumer", Members: []kmsg.GroupMetadataValueMember{
		{Subscription: subscription.AppendTo(nil), Assignment: assignment.AppendTo(nil)},
	}}
	offset := kmsg.OffsetCommitKey{Version: 1, Group: "g", Topic: "read"}
	const member = "\x00\x00\x00\x00\x02c\x02h\x02\x02t"
	for name, c := range map[string]struct {
		key, value []byte
		want       []string
		known      bool
	}{
		"a deleted offset":      {offset.AppendTo(nil), nil, []string{"read"}, true},
		"a classic group":       {AppendKey(nil, ClassicGroup, "g"), classic.AppendTo(nil), []string{"wanted", "given"}, true},
		"a member":              {AppendKey(nil, Member, "g"), []byte(member + "\x01"), []string{"t"}, true},
		"a member with a regex": {AppendKey(nil, Member, "g"), []byte(member + "\x02r"), nil, false},
		"a value cut short":     {AppendKey(nil, MemberTarget, "g"), []byte("\x00\x00\x02ab"), nil, false},
		"another kind":          {AppendKey(nil, 16, "g"), []byte{0, 0}, nil, false},
	} {
		got, known := TopicsIn(c.key, c.value)
		if known != c.known || known && !slices.Equal(got.Names, c.want) {
			t.Errorf("%s names %v (%v)", name, got.Names, known)
		}
	}
}
