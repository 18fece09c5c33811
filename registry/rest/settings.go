package rest

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/registry"
)

// A level is sent as "compatibility", and read back as "compatibilityLevel".

func (c *call) level() (any, error) {
	level, err := c.registry.Level(c.ctx, c.subject, c.flag("defaultToGlobal"))
	return map[string]any{"compatibilityLevel": level}, err
}

func (c *call) setLevel() (any, error) {
	var settings map[string]any
	if err := c.body(&settings); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		// Schemas are always normalized.
		if name != "compatibility" && name != "normalize" && isSet(settings[name]) {
			return nil, registry.Errorf(registry.CodeNotPermitted, `This registry has no setting %.40q, only "compatibility"`, name)
		}
	}
	given, _ := settings["compatibility"].(string)
	level, err := c.registry.SetLevel(c.ctx, c.subject, registry.Level(given))
	return map[string]any{"compatibility": level}, err
}

func (c *call) resetLevel() (any, error) {
	level, err := c.registry.ResetLevel(c.ctx, c.subject)
	return map[string]any{"compatibilityLevel": level}, err
}

type modeDocument struct {
	Mode registry.Mode `json:"mode"`
}

func (c *call) mode() (any, error) {
	mode, err := c.registry.Mode(c.ctx, c.subject, c.flag("defaultToGlobal"))
	return modeDocument{mode}, err
}

func (c *call) setMode() (any, error) {
	var d modeDocument
	if err := c.body(&d); err != nil {
		return nil, err
	}
	mode, err := c.registry.SetMode(c.ctx, c.subject, d.Mode, c.flag("force"))
	return modeDocument{mode}, err
}

func (c *call) resetMode() (any, error) {
	mode, err := c.registry.ResetMode(c.ctx, c.subject)
	return modeDocument{mode}, err
}
