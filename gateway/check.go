package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/upstream"
	"github.com/sluice/sluice/gateway/auth/sso"
)

// Check reports every problem that Start would find before it binds a port, opens
// the data or dials a cluster, and also certificates that are not valid now. It
// changes nothing, so it may run beside a server with the same settings.
func Check(cfg config.Config) error {
	if err := errors.Join(cfg.Validate(), embedded.CheckConfig(&cfg)); err != nil {
		return err
	}
	_, passwordErr := cfg.ReadAdminPassword()
	ports, portsErr := planPorts(&cfg)
	_, issuerErr := sso.New(cfg.Auth.OIDC, nil)
	problems := []error{passwordErr, issuerErr, portsErr, checkStateFile(&cfg)}
	for _, p := range ports {
		if p.certificate != nil {
			problems = append(problems, p.certificate.Check())
		}
	}
	if cfg.Ephemeral {
		return errors.Join(problems...)
	}
	if len(cfg.Upstream) == 0 {
		return errors.Join(append(problems, checkDataDir(cfg.DataDir))...)
	}
	account, err := upstream.AccountFrom(&cfg)
	if err == nil && account.Certificate != nil {
		err = account.Certificate.Check()
	}
	return errors.Join(append(problems, err, checkProxy(&cfg, ports))...)
}

// checkProxy finds the settings that do not go with a cluster.
func checkProxy(cfg *config.Config, ports []*port) error {
	var problems []error
	if ignored := cfg.EmbeddedOnly(); len(ignored) > 0 {
		problems = append(problems,
			fmt.Errorf("with --upstream the cluster's own settings apply, so these would be ignored: %s; remove them", strings.Join(ignored, ", ")))
	}
	for _, p := range ports {
		if !p.isHTTP && p.Advertise == "" && !p.addr.Load().IP.IsLoopback() {
			problems = append(problems, fmt.Errorf("with --upstream, the listener on %s needs --advertise (or listeners.advertise): "+
				"the load balancer's address, or this gateway's if there is none", p.Listen))
		}
	}
	return errors.Join(problems...)
}

// checkDataDir checks that this user can write to the directory, or else make it.
func checkDataDir(dir string) error {
	existing := dir
	info, err := os.Stat(existing)
	for errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
		info, err = os.Stat(existing)
	}
	switch {
	case err != nil:
	case !info.IsDir():
		err = unix.ENOTDIR
	default:
		err = unix.Access(existing, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return explainDataDir(dir, err)
	}
	return nil
}

// overlap reports whether two addresses cannot both be bound.
func overlap(a, b *net.TCPAddr) bool {
	isWildcard := func(ip net.IP) bool { return ip == nil || ip.IsUnspecified() }
	return a.Port != 0 && a.Port == b.Port && (a.IP.Equal(b.IP) || isWildcard(a.IP) || isWildcard(b.IP))
}
