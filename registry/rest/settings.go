package rest

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/sluice/sluice/registry"
)

// settingNames are those of registry.Config's fields.
var settingNames = []string{
	"alias", "normalize", "validateFields", "validateRules", "compatibilityLevel", "compatibilityPolicy", "compatibilityGroup",
	"defaultMetadata", "overrideMetadata", "defaultRuleSet", "overrideRuleSet",
}

func (c *call) config() (any, error) {
	return c.registry.Config(c.ctx, c.subject, c.flag("defaultToGlobal"))
}

// setConfig takes and answers the level as "compatibility", though it is read back
// as "compatibilityLevel". Some clients send both.
func (c *call) setConfig() (any, error) {
	var changes registry.ConfigChange
	if err := c.body(&changes); err != nil {
		return nil, err
	}
	if level, ok := changes["compatibility"]; ok {
		if string(level) != "null" || changes["compatibilityLevel"] == nil {
			changes["compatibilityLevel"] = level
		}
		delete(changes, "compatibility")
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if slices.Contains(settingNames, name) {
			continue
		}
		var value any
		if json.Unmarshal(changes[name], &value) != nil || isSet(value) {
			return nil, registry.Errorf(registry.CodeNotPermitted, "This registry has no setting %.40q, only %v", name, settingNames)
		}
		delete(changes, name)
	}
	config, err := c.registry.SetConfig(c.ctx, c.subject, changes)
	level := config.Level
	config.Level = ""
	return struct {
		registry.Config
		Compatibility registry.Level `json:"compatibility,omitempty"`
	}{config, level}, err
}

func (c *call) resetConfig() (any, error) { return c.registry.ResetConfig(c.ctx, c.subject) }

// ModeDocument is a mode as it is sent and returned.
type ModeDocument struct {
	Mode registry.Mode `json:"mode"`
	// MaxID is registry.ModeChange.HighestID. Confluent's API does not have it.
	MaxID int32 `json:"maxId,omitempty"`
}

func (c *call) mode() (any, error) {
	mode, err := c.registry.Mode(c.ctx, c.subject, c.flag("defaultToGlobal"))
	return ModeDocument{Mode: mode}, err
}

func (c *call) setMode() (any, error) {
	var d ModeDocument
	err := c.body(&d)
	if err == nil {
		d.Mode, err = c.registry.SetMode(c.ctx, c.subject, registry.ModeChange{Mode: d.Mode, Force: c.flag("force"), HighestID: d.MaxID})
	}
	return d, err
}

func (c *call) resetMode() (any, error) {
	mode, err := c.registry.ResetMode(c.ctx, c.subject)
	return ModeDocument{Mode: mode}, err
}
