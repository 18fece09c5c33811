// Package listeners is the filter that describes connections and logins among the
// broker's configs. They are the gateway's own, so neither engine knows them.
package listeners

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
)

// Options are all required.
type Options struct {
	Config *config.Config
	// Bound returns the address that each of Config.AllListeners has got.
	Bound func() []*net.TCPAddr
	// Advertised returns what the one at an index has been told to advertise, or else zero.
	Advertised     func(index int) engine.Address
	MaxConnections int
}

// New returns the filter.
func New(o Options) *filter.Filter {
	return &filter.Filter{Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		return &session{next, &o, client}
	}}
}

type session struct {
	engine.Session
	*Options
	client *filter.Client
}

func (s *session) Submit(r *engine.Request) {
	req, ok := r.Body.(*kmsg.DescribeConfigsRequest)
	if !ok || !slices.ContainsFunc(req.Resources, func(r kmsg.DescribeConfigsRequestResource) bool { return isNode(r.ResourceType, r.ResourceName) }) {
		s.Session.Submit(r)
		return
	}
	next := *r
	next.Done = func(result engine.Result) {
		if resp, ok := result.Response.(*kmsg.DescribeConfigsResponse); ok {
			s.amend(req, resp)
		}
		r.Done(result)
	}
	s.Session.Submit(&next)
}

func isNode(kind kmsg.ConfigResourceType, name string) bool {
	return kind == kmsg.ConfigResourceTypeBroker && name != ""
}

func (s *session) amend(req *kmsg.DescribeConfigsRequest, resp *kmsg.DescribeConfigsResponse) {
	// The answers about one broker are in the order of the questions.
	wanted := map[string][][]string{}
	for _, r := range req.Resources {
		if isNode(r.ResourceType, r.ResourceName) {
			wanted[r.ResourceName] = append(wanted[r.ResourceName], r.ConfigNames)
		}
	}
	entries := settings.Listeners.DescribeFacts(s.values())
	for i := range resp.Resources {
		r := &resp.Resources[i]
		if !isNode(r.ResourceType, r.ResourceName) || r.ErrorCode != 0 || len(wanted[r.ResourceName]) == 0 {
			continue
		}
		names := wanted[r.ResourceName][0]
		wanted[r.ResourceName] = wanted[r.ResourceName][1:]
		for _, e := range entries {
			if !req.IncludeSynonyms {
				e.ConfigSynonyms = nil
			}
			if !req.IncludeDocumentation {
				e.Documentation = nil
			}
			if len(names) == 0 || slices.Contains(names, e.Name) {
				r.Configs = append(r.Configs, e)
			}
		}
		slices.SortFunc(r.Configs, func(a, b settings.Entry) int { return cmp.Compare(a.Name, b.Name) })
	}
}

func (s *session) values() map[string]string {
	c := s.Config
	var bound, advertised, protocols []string
	clientAuth, uses := "", map[string]int{}
	for i, addr := range s.Bound() {
		l := c.AllListeners()[i]
		// A listener is named for its protocol, with a number from the second on.
		protocol := protocolOf(l, c.Logins())
		name := protocol
		uses[protocol]++
		if uses[protocol] > 1 {
			name += "_" + strconv.Itoa(uses[protocol])
		}
		bound = append(bound, name+"://"+addr.String())
		advertised = append(advertised, name+"://"+s.advertised(s.Advertised(i), addr))
		protocols = append(protocols, name+":"+protocol)
		clientAuth = cmp.Or(clientAuth, clientAuthOf(l.TLS))
	}
	var mechanisms []string
	var lifetime time.Duration
	if c.Logins() { // A client on this machine is offered them all, even without TLS.
		mechanisms, lifetime = auth.Mechanisms(true, c.Auth.OIDC.Issuer != ""), time.Duration(c.Auth.KafkaSessionLifetime)
	}
	return map[string]string{
		"listeners":                      strings.Join(bound, ","),
		"advertised.listeners":           strings.Join(advertised, ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
		"sasl.enabled.mechanisms":        strings.Join(mechanisms, ","),
		"ssl.client.auth":                cmp.Or(clientAuth, "none"),
		"connections.max.reauth.ms":      fmt.Sprint(lifetime.Milliseconds()),
		"connections.max.idle.ms":        fmt.Sprint(time.Duration(c.Limits.IdleTimeout).Milliseconds()),
		"max.connections":                fmt.Sprint(s.MaxConnections),
		"socket.request.max.bytes":       fmt.Sprint(int64(c.Limits.MaxProduceRequestBytes)),
	}
}

// advertised follows the rule for replies: without a setting, a client is told the address that it reached.
func (s *session) advertised(set engine.Address, bound *net.TCPAddr) string {
	switch {
	case set.Host != "":
		return net.JoinHostPort(set.Host, strconv.Itoa(int(set.Port)))
	case bound.IP.IsUnspecified():
		return net.JoinHostPort(s.client.Peer.Advertised.Host, strconv.Itoa(bound.Port))
	}
	return bound.String()
}

func protocolOf(l config.Listener, logins bool) string {
	protocol := "PLAINTEXT"
	if l.TLS.CertFile != "" {
		protocol = "SSL"
	}
	if logins {
		return "SASL_" + protocol
	}
	return protocol
}

func clientAuthOf(t config.TLS) string {
	switch {
	case t.CertFile == "":
		return ""
	case t.RequireClientCert:
		return "required"
	case t.ClientCAFile != "":
		return "requested"
	}
	return "none"
}
