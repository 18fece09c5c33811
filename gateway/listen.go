package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/filter/listeners"
	"github.com/sluice/sluice/gateway/internal/front/http"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/certs"
	"github.com/sluice/sluice/internal/descriptors"
)

type listener struct {
	net.Listener
	port *port
}

// port is a listener that has been checked. Once it has been bound, addr is what it got.
type port struct {
	config.Listener
	// setting is how the user gives its address.
	setting string
	isHTTP  bool

	addr        atomic.Pointer[net.TCPAddr]
	certificate *certs.Source // nil without TLS.
	// advertised is zero if each client is told the address that it arrived on.
	advertised atomic.Pointer[engine.Address]
	// socket is the latest listener. kept is a duplicate of it, during a reset.
	socket *net.TCPListener
	kept   *os.File
}

// advertise takes an address that Validate has checked, or "".
func (p *port) advertise(address string) {
	host, number, _ := config.SplitAddress(address)
	p.advertised.Store(&engine.Address{Host: host, Port: number})
}

// planPorts returns the ports that can be served, and what is wrong with the others.
func planPorts(cfg *config.Config) (ports []*port, err error) {
	wanted := []*port{{Listener: cfg.AllListeners()[0], setting: "--listen"}}
	for _, l := range cfg.Listeners {
		wanted = append(wanted, &port{Listener: l, setting: "listeners.listen"})
	}
	if cfg.HTTP != config.Off {
		web := config.Listener{Listen: cfg.HTTP, TLS: cfg.HTTPTLS, ProxyProtocolFrom: cfg.HTTPProxyProtocolFrom}
		wanted = append(wanted, &port{Listener: web, setting: "--http", isHTTP: true})
	}
	for _, p := range wanted {
		if problem := p.prepare(cfg, ports); problem != nil {
			err = errors.Join(err, problem)
		} else {
			ports = append(ports, p)
		}
	}
	return ports, err
}

// prepare resolves the address, so that the one judged is the one bound, and loads the certificate.
func (p *port) prepare(cfg *config.Config, others []*port) (err error) {
	addr, err := net.ResolveTCPAddr("tcp", p.Listen)
	if err != nil {
		return fmt.Errorf("%s %s: %w", p.setting, p.Listen, err)
	}
	p.addr.Store(addr)
	p.advertise(p.Advertise)
	if !addr.IP.IsLoopback() && !cfg.Logins() && !cfg.AllowAnonymous {
		return fmt.Errorf("%s %s reaches beyond this machine, and anyone who can connect could read and delete everything; "+
			"set SLUICE_ADMIN_PASSWORD to turn logins on, or pass --allow-anonymous (SLUICE_ALLOW_ANONYMOUS=true) if the network is trusted", p.setting, p.Listen)
	}
	for _, other := range others {
		if overlap(addr, other.addr.Load()) {
			return fmt.Errorf("%s is already in use by %s; choose another address with %s", p.Listen, other.setting, p.setting)
		}
	}
	if p.TLS.CertFile == "" {
		return nil
	}
	if p.certificate, err = certs.Open(certs.Files(p.TLS)); err != nil {
		return fmt.Errorf("TLS for %s: %w", p.Listen, err)
	}
	return nil
}

// listen takes every port. With a bucket it only reserves those for clients, since
// another server may lead.
func (s *service) listen() error {
	s.onClose(func() error { s.endReservations(); return nil })
	for _, p := range s.server.ports {
		take := s.listenOn
		if s.server.bucket != nil && !p.isHTTP {
			take = s.reserve
		}
		if err := take(p); err != nil {
			return err
		}
		if p.certificate != nil {
			s.watchCertificate(p.addr.Load().String(), p.certificate)
		}
	}
	return nil
}

// listenLate listens on the ports that were reserved.
func (s *service) listenLate() error {
	reserved := s.server.ports[:len(s.releasePorts)]
	s.endReservations()
	for _, p := range reserved {
		if err := s.listenOn(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) listenOn(p *port) error {
	if p.isHTTP && s.pausedHTTP != nil {
		return nil
	}
	bound, err := s.bind(p)
	if err != nil {
		return err
	}
	if p.isHTTP {
		s.httpListener = bound
		return nil
	}
	s.listeners = append(s.listeners, listener{bound, p})
	return nil
}

func (p *port) listen() (*net.TCPListener, error) {
	l, err := p.open()
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; stop the program that has it, or choose another address with %s", p.Listen, p.setting)
	case err != nil:
		return nil, fmt.Errorf("%w; choose another address with %s", err, p.setting)
	}
	p.socket = l
	p.addr.Store(l.Addr().(*net.TCPAddr))
	return l, nil
}

func (s *service) bind(p *port) (net.Listener, error) {
	tcp, err := p.listen()
	if err != nil {
		return nil, err
	}
	from, _ := p.ProxyProtocolFrom.Prefixes("") // Validate has checked them.
	// Connections that await their header come out of the descriptors that are kept spare.
	l := transport.Balancers{From: from, MaxPending: min(max(descriptors.Limit()/64, 4), 1024), OnClose: s.backend.ReportClose}.Listen(tcp)
	if !p.isHTTP { // That one is closed by its server, which may outlast the service.
		s.onClose(func() error { l.Close(); return nil }) // The transport may have closed it.
	}
	if p.certificate == nil {
		return l, nil
	}
	return tls.NewListener(l, p.certificate.ServerConfig()), nil
}

// watchCertificate logs and exports what becomes of a certificate. use says what it is for.
func (s *service) watchCertificate(use string, certificate *certs.Source) {
	certificate.LogTo(s.logger)
	s.metrics.Certificate(use, certificate.Status)
	s.server.certificates.Store(use, certificate)
}

func (s *service) connectionLimit() int {
	connections := shareDescriptors(&s.config, descriptors.Limit()).wire
	if connections < s.config.Limits.MaxConnections {
		s.logger.Warn("the limit on open files allows fewer connections than limits.max_connections; raise it with ulimit -n",
			"open_files", descriptors.Limit(), "connections", connections)
	}
	return connections
}

func (s *service) httpConnectionLimit() int {
	connections := shareDescriptors(&s.config, descriptors.Limit()).web
	if s.httpListener != nil && connections < s.config.Limits.MaxHTTPClients+http.SpareConnections {
		s.logger.Info("the limit on open files allows fewer HTTP clients than limits.max_http_clients; raise it with ulimit -n",
			"open_files", descriptors.Limit(), "connections", connections)
	}
	return connections
}

func (s *service) listenersFilter() *filter.Filter {
	bound := func() (addrs []*net.TCPAddr) {
		for _, p := range s.server.ports {
			if !p.isHTTP {
				addrs = append(addrs, p.addr.Load())
			}
		}
		return addrs
	}
	advertised := func(index int) engine.Address { return *s.server.ports[index].advertised.Load() }
	connections := shareDescriptors(&s.config, descriptors.Limit()).wire
	return listeners.New(listeners.Options{Config: &s.config, Bound: bound, Advertised: advertised, MaxConnections: connections})
}
