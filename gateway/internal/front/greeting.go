package front

import (
	"net"

	"github.com/sluice/sluice/internal/greeting"
)

// Greeting tells the command line where the HTTP port is. It needs the engine.
func (b *Backend) Greeting() greeting.Greeting {
	_, port, _ := net.SplitHostPort(b.HTTPAddr) // There is none if the listener is off.
	return greeting.Greeting{HTTPPort: port, HTTPHasTLS: b.Config.HTTPTLS.CertFile != "", Fingerprint: greeting.Fingerprint(b.Engine.Versions().ClusterID)}
}
