package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/address"
)

// extension is a name and a value as RFC 7628 allows them.
var extension = regexp.MustCompile(`^\s*([A-Za-z]+)\s*=\s*([!-~](?:[ -~]*[!-~])?)\s*$`)

// ExtensionPairs returns Extensions by name.
func (cl *Cluster) ExtensionPairs() (map[string]string, error) {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(cl.Extensions, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		parts := extension.FindStringSubmatch(pair)
		if parts == nil || parts[1] == "auth" {
			return nil, fmt.Errorf("cluster.extensions has %q; each must be name=value, with a name of letters other than auth, such as logicalCluster=lkc-1", pair)
		}
		pairs[parts[1]] = parts[2]
	}
	return pairs, nil
}

func (cl *Cluster) checkOAuth() error {
	if !strings.EqualFold(cl.Mechanism, "oauthbearer") {
		if cl.TokenURL != "" || cl.Scope != "" || cl.Audience != "" || cl.Extensions != "" {
			return errors.New(`cluster.token_url, cluster.scope, cluster.audience and cluster.extensions need cluster.mechanism = "OAUTHBEARER"`)
		}
		return nil
	}
	_, err := cl.ExtensionPairs()
	return errors.Join(checkTokenURL(cl.TokenURL), err)
}

func checkTokenURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("OAUTHBEARER needs cluster.token_url, as a URL with no password in it, such as https://login.example.com/oauth2/token")
	}
	if u.Scheme == "http" && !address.IsLoopback(u.Hostname()) {
		return fmt.Errorf("cluster.token_url is %q, which would send the client's secret in the clear; use https", text)
	}
	return nil
}
