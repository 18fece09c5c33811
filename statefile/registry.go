package statefile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

// catalog is what a server's registry has. The zero value is an empty registry.
type catalog struct {
	client *sr.Client
	// versions has each subject's in order, soft-deleted ones included.
	versions byName[[]rest.Document]
	aliases  []string
}

func loadCatalog(ctx context.Context, client *sr.Client) (*catalog, error) {
	c := &catalog{client: client, versions: byName[[]rest.Document]{}}
	var all []rest.Document
	query := url.Values{"subjectPrefix": {registry.AnyContext}, "deleted": {"true"}, "aliases": {"true"}}
	if err := c.call(ctx, http.MethodGet, "/schemas", query, nil, &all); err != nil {
		return nil, fmt.Errorf("list the schemas: %w", err)
	}
	slices.SortStableFunc(all, func(a, b rest.Document) int { return cmp.Compare(a.Version, b.Version) })
	for _, d := range all {
		c.versions[d.Subject] = append(c.versions[d.Subject], d)
		c.aliases = append(c.aliases, d.Aliases...)
	}
	return c, nil
}

func (c *catalog) call(ctx context.Context, method, path string, query url.Values, body, answer any) error {
	return c.client.Do(sr.WithParams(ctx, sr.RawParams(query)), method, path, body, answer)
}

// pathOf returns the path of a subject, or of a scope's settings or mode.
func pathOf(root, subject string) string {
	if subject == "" {
		return root
	}
	return root + "/" + url.PathEscape(subject)
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	return ok && refusal.StatusCode == status
}

func (c *catalog) live(subject string) []rest.Document {
	return slices.DeleteFunc(slices.Clone(c.versions[subject]), rest.Document.IsDeleted)
}

// config returns a scope's own settings. If it has any, they always come with the level that holds there.
func (c *catalog) config(ctx context.Context, scope string) (config registry.Config, err error) {
	if c.client != nil {
		err = c.call(ctx, http.MethodGet, pathOf("/config", scope), nil, nil, &config)
	}
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return config, fmt.Errorf("read the settings of the subject %q: %w", scope, err)
	}
	return config, nil
}

// configs returns the settings of each scope that has any, as far as the registry lists its scopes.
func (c *catalog) configs(ctx context.Context, tenantsByPrefix map[string]*tenant) (byName[registry.Config], error) {
	scopes := map[string]bool{registry.Global: true, registry.FallbackContext: true}
	for prefix := range tenantsByPrefix {
		scopes[prefix] = true
	}
	for _, alias := range c.aliases {
		scopes[alias] = true
	}
	for subject := range c.versions {
		if len(c.live(subject)) > 0 {
			scopes[subject] = true
			scopes[contextOf(subject)+prefixOf(tenantsByPrefix, subject)] = true
		}
	}
	all := byName[registry.Config]{}
	for scope := range scopes {
		config, err := c.config(ctx, scope)
		if err != nil {
			return nil, err
		}
		if !isUnset(tenantsByPrefix, scope, config) {
			all[scope] = config
		}
	}
	return all, nil
}

// prefixOf returns that of the tenant whose registry has a subject, or "".
func prefixOf(tenantsByPrefix map[string]*tenant, subject string) string {
	return tenantOf(tenantsByPrefix, nameOf(subject)).namePrefix()
}

// isUnset allows for the scopes at the top of a registry, which show the default level when they have no settings.
func isUnset(tenantsByPrefix map[string]*tenant, scope string, config registry.Config) bool {
	isTop := scope == prefixOf(tenantsByPrefix, scope) || scope == registry.FallbackContext
	return config == registry.Config{} || isTop && config == registry.Config{Level: registry.DefaultLevel}
}

// jsonText is for values that were decoded from JSON, and so encode.
func jsonText(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// countIn counts a tenant's versions, as its limit does.
func (c *catalog) countIn(home *tenant) (count int) {
	for subject, versions := range c.versions {
		if strings.HasPrefix(nameOf(subject), home.prefix) {
			count += len(versions)
		}
	}
	return count
}
