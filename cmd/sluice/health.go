package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/gateway/transport"
)

// healthCommand is for containers, which have no other program to ask with.
func healthCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "health", Short: "Fail unless the server with these settings, on this machine, is ready", Args: cobra.NoArgs}
	load := addConfigFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		if cfg.HTTP == config.Off {
			return errors.New("the HTTP listener is off, so there is nothing to ask")
		}
		from, _ := cfg.HTTPProxyProtocolFrom.Prefixes("") // load has checked them.
		// The certificate names the address that clients use, and nothing secret is sent.
		client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DialContext: dialAmong(transport.Balancers{From: from}),
		}}
		resp, err := client.Get(httpScheme(&cfg) + dialable(cfg.HTTP) + "/readyz")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(io.LimitReader(resp.Body, 4096))
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("not ready: %s", strings.TrimSpace(string(body)))
		}
		return err
	}
	return cmd
}

// dialAmong sends a PROXY header that names no client, if the server takes this machine for a balancer.
func dialAmong(balancers transport.Balancers) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil && balancers.Includes(conn.LocalAddr()) {
			_, _ = io.WriteString(conn, "PROXY UNKNOWN\r\n") // The request meets the same failure.
		}
		return conn, err
	}
}
