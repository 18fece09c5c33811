package cli

import (
	"net"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/address"
)

const tlsFlags = "--tls, --tls-ca or --tls-cert"

func (a *app) wantsTLS() bool { return a.useTLS || a.caFile != "" || a.certFile != "" }

func (a *app) logsIn() bool { return a.user != "" || a.tokenFlags.given() }

// addresses returns those of --server, as host:port.
func (a *app) addresses() (bare []string, err error) {
	const name = "--server (or SLUICE_SERVER)"
	use := address.Use{TLS: a.wantsTLS(), TLSBy: tlsFlags, Login: a.logsIn(), LoginBy: "--user or --token-file"}
	for _, text := range address.Split(a.server) {
		one, err := address.Bare(name, text, use)
		if err != nil {
			return nil, Usage(err)
		}
		if _, _, err := net.SplitHostPort(one); err != nil {
			return nil, usagef("%s has %q; give host:port, such as %s", name, text, config.Default().Listen)
		}
		bare = append(bare, one)
	}
	if len(bare) == 0 {
		return nil, usagef("%s names no address", name)
	}
	return bare, nil
}
