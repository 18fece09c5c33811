package main

import (
	"encoding/json"
	"io"
	"net"
	"net/netip"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/gateway"
)

// announcement tells the program that started the server where it is.
type announcement struct {
	Address   string   `json:"address"`
	URL       string   `json:"url,omitempty"`
	Listeners []string `json:"listeners,omitempty"`
}

// announce writes one line of JSON if the server is ephemeral, or has chosen a port.
func announce(out io.Writer, cfg *config.Config, server *gateway.Server) error {
	if !cfg.Ephemeral && !choosesPort(cfg) {
		return nil
	}
	a := announcement{Address: dialable(server.Addr())}
	for _, address := range server.ListenerAddrs() {
		a.Listeners = append(a.Listeners, dialable(address))
	}
	if server.HTTPAddr() != "" {
		a.URL = httpScheme(cfg) + dialable(server.HTTPAddr())
	}
	return json.NewEncoder(out).Encode(a)
}

func choosesPort(cfg *config.Config) bool {
	addresses := []string{cfg.HTTP}
	for _, l := range cfg.AllListeners() {
		addresses = append(addresses, l.Listen)
	}
	for _, address := range addresses {
		if _, port, err := config.SplitAddress(address); err == nil && port == 0 {
			return true
		}
	}
	return false
}

// dialable puts loopback in the place of a listener's wildcard.
func dialable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}

func httpScheme(cfg *config.Config) string {
	if cfg.HTTPTLS.CertFile != "" {
		return "https://"
	}
	return "http://"
}
