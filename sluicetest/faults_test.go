package sluicetest_test

import (
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/sluicetest"
)

func TestAProducerGetsPastAFault(t *testing.T) {
	t.Parallel()
	broker := sluicetest.Start(t, sluicetest.Topic("orders", 1))
	hits := broker.AddFault(t, sluicetest.Fault{Request: "Produce", Topic: "orders", Error: "NOT_LEADER_OR_FOLLOWER", Times: 3})
	c, err := client.Dial(t.Context(), client.Config{Addresses: []string{broker.Addr}})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	producer, err := c.NewProducer(t.Context(), client.ProducerConfig{})
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	receipt, err := producer.Send(t.Context(), client.Message{Topic: "orders"})
	if err != nil || receipt.Offset != 0 || hits() != 3 {
		t.Errorf("got %+v and %v after %d hits", receipt, err, hits())
	}
}

func TestWhatEndsFaults(t *testing.T) {
	t.Parallel()
	broker := sluicetest.Start(t, sluicetest.Topic("orders", 1))
	for name, end := range map[string]func(){
		"clearing":  broker.ClearFaults,
		"a reset":   func() { broker.Reset(t) },
		"a restart": func() { broker.Crash(t); broker.Restart(t) },
	} {
		broker.AddFault(t, sluicetest.Fault{Disconnect: true})
		end()
		if left := broker.Faults(); len(left) > 0 {
			t.Errorf("%s left these faults: %v", name, left)
		}
	}
}
