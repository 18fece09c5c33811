package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/front/http"
	"github.com/sluice/sluice/internal/descriptors"
)

type listener struct {
	net.Listener
	// advertise is zero if each client is told the address that it arrived on.
	advertise engine.Address
}

func (s *Server) listen() (err error) {
	for i, l := range s.config.AllListeners() {
		setting := "--listen"
		if i > 0 {
			setting = "listeners.listen"
		}
		bound, err := s.bind(l.Listen, setting, l.TLS)
		if err != nil {
			return err
		}
		var advertise engine.Address
		if l.Advertise != "" {
			advertise.Host, advertise.Port, _ = config.SplitAddress(l.Advertise) // Validate has checked it.
		}
		s.listeners = append(s.listeners, listener{bound, advertise})
	}
	if s.config.HTTP != config.Off {
		s.httpListener, err = s.bind(s.config.HTTP, "--http", s.config.HTTPTLS)
	}
	return err
}

// bind resolves the address first, so that the one judged is the one bound.
func (s *Server) bind(address, setting string, files config.TLS) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", setting, address, err)
	}
	if !addr.IP.IsLoopback() && !s.config.Logins() && !s.config.AllowAnonymous {
		return nil, fmt.Errorf("%s %s reaches beyond this machine, and anyone who can connect could read and delete everything; "+
			"set SLUICE_ADMIN_PASSWORD to turn logins on, or pass --allow-anonymous if the network is trusted", setting, address)
	}
	var l net.Listener
	l, err = net.ListenTCP("tcp", addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; stop the program that has it, or choose another address with %s", address, setting)
	case err != nil:
		return nil, fmt.Errorf("%w; choose another address with %s", err, setting)
	}
	s.onClose(func() error { l.Close(); return nil }) // Its server may have closed it.
	if files.CertFile == "" {
		return l, nil
	}
	settings, err := auth.ServerTLS(files, s.logger)
	if err != nil {
		return nil, fmt.Errorf("TLS for %s: %w", address, err)
	}
	return tls.NewListener(l, settings), nil
}

// connectionLimit leaves descriptors for the store, for HTTP and for
// connections to detach with, so that clients can never use them all up.
func (s *Server) connectionLimit() int {
	files, wanted := descriptors.Limit(), s.config.Limits.MaxConnections
	room := max(files-2*descriptors.ForSegments()-http.MaxConnections-files/16-32, 4)
	if room < wanted {
		s.logger.Warn("the limit on open files allows fewer connections than limits.max_connections; raise it with ulimit -n",
			"open_files", files, "connections", room)
	}
	return min(room, wanted)
}
