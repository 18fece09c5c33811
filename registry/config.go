package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Config holds the settings of a scope. What it points to is not to be modified.
type Config struct {
	// Alias sends a subject's requests to another subject, apart from those for its settings.
	Alias     string `json:"alias,omitempty"`
	Normalize *bool  `json:"normalize,omitempty"`
	// ValidateFields enforces the field names that a schema's metadata reserves.
	ValidateFields *bool `json:"validateFields,omitempty"`
	// ValidateRules is stored and has no effect. The shape of rules is always checked.
	ValidateRules *bool `json:"validateRules,omitempty"`
	Level         Level `json:"compatibilityLevel,omitempty"`
	// Policy can only be STRICT.
	Policy string `json:"compatibilityPolicy,omitempty"`
	// Group names a metadata property. Versions are compared only if its value is the same.
	Group            string    `json:"compatibilityGroup,omitempty"`
	DefaultMetadata  *Metadata `json:"defaultMetadata,omitempty"`
	OverrideMetadata *Metadata `json:"overrideMetadata,omitempty"`
	DefaultRuleSet   *RuleSet  `json:"defaultRuleSet,omitempty"`
	OverrideRuleSet  *RuleSet  `json:"overrideRuleSet,omitempty"`
}

// UnmarshalJSON also takes a bare level, as old entries of the state are.
func (c *Config) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &c.Level)
	}
	type fields Config
	return json.Unmarshal(data, (*fields)(c))
}

func (c Config) normalizes() bool      { return c.Normalize != nil && *c.Normalize }
func (c Config) validatesFields() bool { return c.ValidateFields != nil && *c.ValidateFields }

func (c Config) addsToSchemas() bool {
	return c.DefaultMetadata != nil || c.OverrideMetadata != nil || c.DefaultRuleSet != nil || c.OverrideRuleSet != nil
}

// config returns the settings that apply to a scope. They always have a level. It
// alone is inherited past other settings, so that making one cannot weaken it.
func (c *catalog) config(scope string) Config {
	config := inForce(c.configs, scope)
	for _, from := range lineage(scope) {
		config.Level = cmp.Or(config.Level, c.configs[from].Level)
	}
	config.Level = cmp.Or(config.Level, DefaultLevel)
	return config
}

// Config returns a scope's settings. One without its own is an error unless inherit is set.
func (a Access) Config(ctx context.Context, scope string, inherit bool) (Config, error) {
	return view(ctx, a.Registry, func(c *catalog) (Config, error) {
		scope, err := a.checkScope(c, Read, scope)
		if err != nil {
			return Config{}, err
		}
		if _, own := c.configs[scope]; !own && !isTop(scope) && !inherit {
			return Config{}, Errorf(CodeLevelNotSet, "Subject '%s' has no compatibility level or other setting of its own", scope)
		}
		return c.config(scope), nil
	})
}

// ConfigChange holds new values by the JSON names of Config's fields. A null removes one.
type ConfigChange map[string]json.RawMessage

// SetConfig changes some settings of a scope, and returns all that are its own.
func (a Access) SetConfig(ctx context.Context, scope string, changes ConfigChange) (_ Config, err error) {
	defer func() { a.report("config", scope, err, changes.details()...) }()
	return update(ctx, a, func(c *catalog, tx txn) (Config, error) {
		scope, err := a.checkScope(c, Configure, scope)
		if err != nil {
			return Config{}, err
		}
		config, err := c.configs[scope].With(changes)
		if err != nil {
			return Config{}, err
		}
		if config.Alias != "" && config.Alias != c.configs[scope].Alias {
			if err := a.checkAlias(c, scope, config.Alias); err != nil {
				return Config{}, err
			}
		}
		if err := c.checkWritable(scope); err != nil {
			return Config{}, err
		}
		if config == (Config{}) {
			tx.Delete(configKey(scope))
			return config, nil
		}
		return config, a.putSetting(c, tx, configKey(scope), config)
	})
}

func (a Access) checkAlias(c *catalog, scope, alias string) error {
	if nameOf(scope) == "" {
		return Errorf(CodeNotPermitted, "Only a subject can have an alias")
	}
	_, err := a.check(c, Read, Qualify(contextOf(scope), alias))
	return err
}

// With returns a changed copy.
func (c Config) With(changes ConfigChange) (next Config, err error) {
	var values ConfigChange
	if err := json.Unmarshal(encode(c), &values); err != nil {
		return next, err
	}
	maps.Copy(values, changes)
	encoded := encode(values)
	if len(encoded) > MaxMetadataBytes {
		return next, Errorf(CodeTooLarge, "The settings have more than %d bytes", MaxMetadataBytes)
	}
	if err := json.Unmarshal(encoded, &next); err != nil {
		return next, Errorf(CodeBadRequest, "The settings are not the JSON that was expected: %v", err)
	}
	next.Level = Level(strings.ToUpper(string(next.Level)))
	next.Policy = strings.ToUpper(next.Policy)
	if level := values["compatibilityLevel"]; level != nil && string(level) != "null" && !slices.Contains(levels, next.Level) {
		return next, Errorf(CodeInvalidLevel, "Invalid compatibility level %.40q: it must be one of %v", next.Level, levels)
	}
	if next.Policy != "" && next.Policy != "STRICT" {
		return next, Errorf(CodeInvalidLevel, "Invalid compatibility policy %.40q: this registry has only STRICT", next.Policy)
	}
	if next.DefaultRuleSet, err = next.DefaultRuleSet.Checked(); err != nil {
		return next, err
	}
	next.OverrideRuleSet, err = next.OverrideRuleSet.Checked()
	return next, err
}

// ResetConfig removes a scope's settings, and returns them.
func (a Access) ResetConfig(ctx context.Context, scope string) (_ Config, err error) {
	defer func() { a.report("config", scope, err, "all", "(default)") }()
	return update(ctx, a, func(c *catalog, tx txn) (Config, error) {
		scope, err := a.checkScope(c, Configure, scope)
		if err != nil {
			return Config{}, err
		}
		if _, own := c.configs[scope]; !own && !isTop(scope) {
			return Config{}, noSubject(scope)
		}
		tx.Delete(configKey(scope))
		return c.config(scope), c.checkWritable(scope)
	})
}
