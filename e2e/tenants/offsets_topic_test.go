package tenants

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

func TestATenantsOffsetsTopicShowsItsOwnGroups(t *testing.T) {
	t.Parallel()
	s := start(t, nil, "acme", "globex")
	consume := func(user, group string) {
		s.write(user, "orders", "one")
		member := s.kafka(user, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
		check(t, member.CommitRecords(harness.Context(t), harness.Poll(t, member, 1)[0]))
		member.Close()
	}
	shownTo := func(user string) string { return strings.Join(harness.ShownGroups(t, s.kafka(user)), ", ") }
	consume("acme", "early")
	consume("globex", "rival")
	equal(t, shownTo("acme"), "early orders/0 1, early consumer 2 []")
	consume("acme", "late")
	const all = "early orders/0 1, early consumer 2 [], late consumer 1 [orders], late orders/0 1, late consumer 2 []"
	equal(t, shownTo("acme"), all)
	contains(t, shownTo("admin"), "acme.late consumer 1 [acme.orders]", "globex.rival globex.orders/0 1")
	forged := &kgo.Record{Topic: "__consumer_offsets", Key: []byte("k")}
	equal(t, errors.Is(s.kafka("acme").ProduceSync(harness.Context(t), forged).FirstErr(), kerr.InvalidTopicException), true)

	s.Restart(t)
	check(t, must(s.admin("acme").DeleteGroup(harness.Context(t), "early")).Err)
	equal(t, shownTo("acme"), all+", early orders/0 gone, early gone")
}
