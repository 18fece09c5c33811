package gateway

import (
	"errors"
	"net"
)

// keepSockets duplicates the sockets of the ports for clients. They then go on listening
// when their service closes, so that no client is refused and no program can take a port.
func (s *Server) keepSockets() (err error) {
	for _, p := range s.ports {
		if p.isHTTP {
			continue
		}
		if p.kept, err = p.socket.File(); err != nil {
			s.dropSockets()
			return err
		}
	}
	return nil
}

func (s *Server) dropSockets() {
	for _, p := range s.ports {
		if p.kept != nil {
			p.kept.Close()
			p.kept = nil
		}
	}
}

// open returns a listener on the socket that was kept, or else on a new one.
func (p *port) open() (*net.TCPListener, error) {
	if p.kept == nil {
		return net.ListenTCP("tcp", p.addr.Load())
	}
	l, err := net.FileListener(p.kept)
	if err != nil {
		return nil, err
	}
	return l.(*net.TCPListener), nil
}

// hintAtMappedPort is for a server in a container. Its clients would connect, be told an
// address that they cannot reach, and time out with nothing in the log.
func (e *ephemeral) hintAtMappedPort() {
	main := e.server.ports[0]
	if e.current != nil && main.Advertise == "" && main.addr.Load().IP.IsUnspecified() {
		e.server.logger.Info("clients are told the address that they arrive on; behind a mapped port, " +
			"send its host:port in PUT /api/advertise before they connect, or set SLUICE_ADVERTISE")
	}
}

// Advertise implements front.Controls. The address outlasts resets.
func (e *ephemeral) Advertise(address string) error {
	if address == "" {
		return errors.New("the body is empty; it must be a host:port that clients can dial, such as localhost:9092")
	}
	changed := e.server.config
	changed.Advertise = address
	if err := changed.Validate(); err != nil {
		return err
	}
	e.server.ports[0].advertise(changed.Advertise)
	e.server.logger.Info("advertising", "address", changed.Advertise)
	return nil
}
