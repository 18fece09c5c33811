package rest

import (
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/sluice/sluice/registry"
)

// followedVersion is the release of Confluent's registry whose API this is. Tools
// choose their requests by it.
const followedVersion = "8.1.0"

// Home answers at / as API clients expect, which probe it. It leaves a browser to forBrowsers.
func Home(forBrowsers http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept")
		// Java's HTTP client asks for HTML unless it is told otherwise.
		if strings.Contains(r.Header.Get("Accept"), "text/html") && !strings.HasPrefix(r.UserAgent(), "Java/") {
			forBrowsers.ServeHTTP(w, r)
			return
		}
		write(w, http.StatusOK, struct{}{})
	})
}

func (c *call) clusterID() (any, error) {
	clusters := map[string]string{"kafka-cluster": c.server.ClusterID(), "schema-registry-cluster": "schema-registry"}
	return map[string]any{"id": "", "scope": map[string]any{"path": []string{}, "clusters": clusters}}, nil
}

func (c *call) apiVersion() (any, error) {
	commit := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value
			}
		}
	}
	return map[string]string{"version": followedVersion, "commitId": commit}, nil
}

func (c *call) types() (any, error) {
	return []registry.Type{registry.Avro, registry.JSON, registry.Protobuf}, nil
}

func (c *call) contexts() (any, error) {
	contexts, err := c.registry.Contexts(c.ctx)
	var names []string
	for _, context := range contexts {
		if name := registry.ContextName(context); strings.HasPrefix(name, c.query.Get("contextPrefix")) {
			names = append(names, name)
		}
	}
	return page(c, names, err)
}

func (c *call) deleteContext() (any, error) { return nil, c.registry.DeleteContext(c.ctx, c.context) }
