package kafka

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

var errDiscarded = errors.New("the server has been reset")

// noteFetch keeps the connection of a client that fetches by name open through a reset.
// Such a client cannot tell a topic from the next of that name, and on a new connection
// it would read on from its old position. Its next fetch on this one is told to start over.
func (h *handler) noteFetch(req *kmsg.FetchRequest) {
	if h.Backend.Controls != nil && !api.ByID(req) {
		h.Conn.Spare()
	}
}

// leadsToFetch reports whether a request is served on such a connection. A consumer whose
// other connections were closed asks for its coordinator and its topics before it fetches.
// The topics are those of before the reset, so a client that goes on asking is closed on.
func (h *handler) leadsToFetch(body kmsg.Request) bool {
	const maxStaleAnswers = 2
	switch req := body.(type) {
	case *kmsg.FetchRequest, *kmsg.FindCoordinatorRequest:
		return true
	case *kmsg.MetadataRequest:
		h.staleAnswers++
		return len(req.Topics) > 0 && h.staleAnswers <= maxStaleAnswers
	}
	return false
}

// firstJoinDelay stands in for groups.initial_rebalance_delay, if that is 0, for kafka-python
// alone. Its consumer joins without waiting for its topics' metadata. If the join ends
// first it joins again, and version 3.0 stalls for good if a poll times out meanwhile.
const firstJoinDelay = 150 * time.Millisecond

func (h *handler) noteSoftware(name string) {
	h.joinsTooSoon = name == "kafka-python" && h.Backend.Config.Groups.InitialRebalanceDelay == 0
}

func (c *call) submitFirstJoin() {
	time.Sleep(firstJoinDelay)
	c.submitLarge()
}
