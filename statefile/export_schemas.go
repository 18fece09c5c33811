package statefile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sluice/sluice/registry"
)

// writeSchemas puts a subject's settings in its first entry.
func (e *exporter) writeSchemas() {
	scopes := slices.AppendSeq(slices.Collect(maps.Keys(e.configs)), maps.Keys(e.catalog.versions))
	slices.Sort(scopes)
	for _, scope := range slices.Compact(scopes) {
		config, hasConfig := e.configs[scope]
		versions := e.catalog.live(scope)
		if hasConfig && len(versions) == 0 {
			e.startSchema(scope, config)
		}
		for _, d := range versions {
			e.startSchema(scope, config)
			config = registry.Config{}
			e.put("version", d.Version)
			e.put("id", d.ID)
			e.put("type", strings.ToLower(string(d.Type)))
			var references []map[string]any
			for _, ref := range d.References {
				references = append(references, map[string]any{"name": ref.Name, "subject": e.short(ref.Subject), "version": ref.Version})
			}
			e.put("references", references)
			if d.Metadata != nil {
				e.put("metadata", jsonText(d.Metadata))
			}
			if d.RuleSet != nil {
				e.put("rule_set", jsonText(d.RuleSet))
			}
			e.err = cmp.Or(e.err, toml.NewEncoder(e).Encode(struct {
				Text string `toml:"text,multiline"`
			}{d.Schema}))
		}
	}
}

func (e *exporter) startSchema(scope string, config registry.Config) {
	e.start("schemas")
	e.putName("subject", scope)
	e.put("compatibility", string(config.Level))
	config.Level = ""
	if config != (registry.Config{}) {
		e.put("settings", jsonText(config))
	}
}
