package sluicetest_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/sluicetest"
)

// gnet's worker pool starts with the process, whether or not a server does.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func TestManyBrokersAtOnce(t *testing.T) {
	for i := range 12 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			own := fmt.Sprint("broker ", i)
			server := sluicetest.Start(t, sluicetest.Topic("seeded", 2, own, ""), sluicetest.Configure(func(c *config.Config) { c.Topics.AutoCreate = false }))
			client, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("seeded"))
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			if got := harness.Poll(t, client, 2); len(got) != 2 || string(got[0].Value) != own || got[1].Value == nil {
				t.Fatalf("got %d records, the first %q", len(got), got[0].Value)
			}
		})
	}
}
