package statefile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

func (s *schemaPlan) serverConfig(ctx context.Context, scope string) (_ registry.Config, err error) {
	if _, known := s.configs[scope]; !known {
		s.configs[scope], err = s.have.config(ctx, scope)
	}
	return s.configs[scope], err
}

// config returns the settings that will hold for a scope, as the registry inherits them.
func (s *schemaPlan) config(ctx context.Context, scope string) (inForce registry.Config, err error) {
	prefix := prefixOf(s.tenantsByPrefix, scope)
	for _, from := range []string{scope, contextOf(scope) + prefix, registry.FallbackContext + prefix} {
		var config registry.Config
		if want := s.file.subjects[from]; want != nil {
			config = want.config
		} else if config, err = s.serverConfig(ctx, from); err != nil {
			return inForce, err
		}
		level := cmp.Or(inForce.Level, config.Level)
		inForce = cmp.Or(inForce, config)
		inForce.Level = level
		if level != "" {
			return inForce, nil
		}
	}
	inForce.Level = registry.DefaultLevel
	return inForce, nil
}

func (s *schemaPlan) planConfig(ctx context.Context, want *subject) error {
	have, err := s.serverConfig(ctx, want.name)
	if err != nil {
		return err
	}
	shown := want.config
	if shown != (registry.Config{}) {
		inForce, err := s.config(ctx, want.name)
		if err != nil {
			return err
		}
		shown.Level = inForce.Level
	}
	if jsonText(have) == jsonText(shown) || isUnset(s.tenantsByPrefix, want.name, have) && want.config == (registry.Config{}) {
		return nil
	}
	s.change(Update, "subject", scopeName(want.name), describeEdits(settingsOf(have), editsBetween(settingsOf(have), settingsOf(shown)))...)
	s.setConfig(want.name, want.config, cmp.Or(want.configLine, want.line))
	return s.checkWritable(ctx, want.name)
}

func scopeName(scope string) string { return cmp.Or(scope, "(all)") }

func settingsOf(config registry.Config) settings {
	var values registry.ConfigChange
	_ = json.Unmarshal([]byte(jsonText(config)), &values) // It is an object.
	all := settings{}
	for name, value := range values {
		all[name] = setting{value: string(value)}
	}
	return all
}

// setConfig replaces a scope's settings. A request changes only those that it names.
func (s *schemaPlan) setConfig(scope string, config registry.Config, line int) {
	s.needOnSubject(scope, kmsg.ACLOperationAlterConfigs, line, "changing the settings of")
	changes := registry.ConfigChange{}
	for _, name := range settingNames() {
		changes[name] = []byte(cmp.Or(settingsOf(config)[name].value, "null"))
	}
	s.later(func(ctx context.Context) error {
		if err := s.have.call(ctx, http.MethodPut, pathOf("/config", scope), nil, changes, nil); err != nil {
			s.addf(line, "the settings of the subject %q: %w", scope, err)
		}
		return nil
	})
}

// mode returns "" for a scope without one of its own, unless inherit is set.
func (s *schemaPlan) mode(ctx context.Context, scope string, inherit bool) (registry.Mode, error) {
	if s.have.client == nil {
		return "", nil
	}
	var found rest.ModeDocument
	err := s.have.call(ctx, http.MethodGet, pathOf("/mode", scope), url.Values{"defaultToGlobal": {fmt.Sprint(inherit)}}, nil, &found)
	if hasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	return found.Mode, err
}

func (s *schemaPlan) checkWritable(ctx context.Context, scope string) error {
	mode, err := s.mode(ctx, scope, true)
	if mode == registry.ReadOnly || mode == registry.ReadOnlyOverride {
		return fmt.Errorf("the subject %q is in %s mode", scope, mode)
	}
	return err
}
