package embedded

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

func (c *call) findCoordinator(req *kmsg.FindCoordinatorRequest) (*kmsg.FindCoordinatorResponse, error) {
	return engine.FindCoordinator(req, c.session.peer.Advertised), nil
}
