package http

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/registry"
)

// These methods make a viewer a console.Reader.

func (v viewer) WithEngine(use func(*engine.Client) error) error {
	session := v.open()
	defer session.Close()
	return use(&engine.Client{Engine: v.server.Engine, Session: session, ID: consoleClientID, Retries: engine.NotReady, RetryFor: time.Second})
}

func (v viewer) MaxDecompressedBytes() int { return int(v.server.Config.Limits.MaxDecompressedBytes) }

func (v viewer) Schemas() registry.Access { return v.server.Filters.Schemas(v.client) }

func (v viewer) ReportSchemaDenial(subject string) {
	v.server.AuditSchemaDenial(v.client.Principal(), subject)
}

func (v viewer) Bill(r *http.Request) quota.Bill { return callOf(r).Bill }

// Address takes the host from the browser if the listener has every address and advertises none.
func (v viewer) Address(r *http.Request) console.Address {
	listener, bound := v.server.Config.AllListeners()[0], v.server.Addr
	host, port, _ := net.SplitHostPort(bound)
	if net.ParseIP(host).IsUnspecified() {
		bound = net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), port)
	}
	address := console.Address{Address: cmp.Or(listener.Advertise, bound), TLS: listener.TLS.CertFile != ""}
	if v.server.Config.Logins() {
		address.User, _ = v.client.Tenant().Short(v.client.Identity().User)
	}
	return address
}
