// Package greeting is how the command line finds a server's HTTP port, given only the
// port for Kafka's protocol.
//
// To an ApiVersions request from Software, a server adds a tagged field that names the
// port. A container or a balancer may lead that port elsewhere, so the field also has the
// cluster's fingerprint, which the HTTP port repeats in a header of its health check.
// That guards against a mistake. Against an impostor there is TLS.
package greeting

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Software is the command line's name in ApiVersions.
	Software = "sluice-cli"
	// Header holds the fingerprint in the answer at Path.
	Header = "Sluice-Cluster"
	// Path needs no login.
	Path = "/healthz"

	// tag is far above those that Kafka gives out, which count from 0.
	tag = 0x5100
)

// Greeting is what a server says of itself before a login.
type Greeting struct {
	// HTTPPort is empty if the HTTP listener is off.
	HTTPPort    string `json:"http_port"`
	HTTPHasTLS  bool   `json:"http_tls"`
	Fingerprint string `json:"cluster"`
}

// Fingerprint stands for a cluster's id, which only those who have logged in are told.
func Fingerprint(clusterID string) string {
	sum := sha256.Sum256([]byte(clusterID))
	return hex.EncodeToString(sum[:16])
}

// AddTo puts the greeting in a response.
func (g Greeting) AddTo(resp *kmsg.ApiVersionsResponse) {
	text, _ := json.Marshal(g) // Strings and booleans always encode.
	resp.UnknownTags.Set(tag, text)
}

// In returns the greeting in a response, or nil.
func In(resp *kmsg.ApiVersionsResponse) (found *Greeting) {
	resp.UnknownTags.Each(func(number uint32, text []byte) {
		var g Greeting
		if number == tag && json.Unmarshal(text, &g) == nil {
			found = &g
		}
	})
	return found
}
