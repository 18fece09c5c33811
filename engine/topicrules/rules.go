// Package topicrules reads the settings that say what topics a tenant or a user may
// have, and judges a topic by them. Package tenancy has their keys.
package topicrules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	topics "github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/tenancy"
)

// Rules say what topics an owner may have. The zero value allows all.
type Rules struct {
	pattern string
	names   *regexp.Regexp
	// These are by property.
	allowed  map[string]rule
	defaults map[string]string
}

// Set takes a setting, and reports whether its key is one of those about topics.
func (r *Rules) Set(key, value string) (known bool, _ error) {
	if name, ok := strings.CutPrefix(key, tenancy.TopicRule); ok {
		return true, r.setRule(name, value)
	}
	if name, ok := strings.CutPrefix(key, tenancy.TopicDefault); ok {
		return true, r.setDefault(name, value)
	}
	if key == tenancy.TopicNames {
		return true, r.setNames(value)
	}
	return false, nil
}

func (r *Rules) setNames(pattern string) (err error) {
	// On its own first, so that no bracket in it can close the one around it.
	if _, err := regexp.Compile(pattern); err != nil {
		return err
	}
	r.pattern = pattern
	r.names, err = regexp.Compile(`^(?:` + pattern + `)$`)
	return err
}

func (r *Rules) setRule(property, text string) error {
	parsed, err := parseRule(property, text)
	if err != nil {
		return err
	}
	if r.allowed == nil {
		r.allowed = map[string]rule{}
	}
	r.allowed[property] = parsed
	return nil
}

func (r *Rules) setDefault(property, value string) error {
	normal, err := normalize(property, value)
	if err != nil {
		return err
	}
	if r.defaults == nil {
		r.defaults = map[string]string{}
	}
	r.defaults[property] = normal
	return nil
}

// CheckDefaults refuses a default that a rule does not allow.
func (r *Rules) CheckDefaults() error {
	for _, property := range slices.Sorted(maps.Keys(r.defaults)) {
		if rule, ok := r.allowed[property]; ok && !rule.allows(r.defaults[property]) {
			return fmt.Errorf("the default for %s is %s, and the rule is that it is %v", property, r.defaults[property], rule)
		}
	}
	return nil
}

// IsZero reports whether the rules say nothing.
func (r *Rules) IsZero() bool { return r.names == nil && len(r.allowed)+len(r.defaults) == 0 }

// Covers reports whether a property has a rule or a default.
func (r *Rules) Covers(property string) bool {
	_, hasRule := r.allowed[property]
	_, hasDefault := r.defaults[property]
	return hasRule || hasDefault
}

// Configs lists, sorted, the configs that the rules cover.
func (r *Rules) Configs() []string {
	properties := slices.AppendSeq(slices.Collect(maps.Keys(r.allowed)), maps.Keys(r.defaults))
	slices.Sort(properties)
	return slices.DeleteFunc(slices.Compact(properties), func(property string) bool { return !isConfig(property) })
}

// Default returns the value that a topic is to be given if its client gives none, or
// reports that it can be left to the server. ofServer returns the server's default, if
// that can be had. Where a rule does not allow that, the nearest value that it does is taken.
func (r *Rules) Default(property string, ofServer func(property string) (string, bool)) (value string, set bool) {
	if value, ok := r.defaults[property]; ok {
		return value, true
	}
	rule, ok := r.allowed[property]
	if !ok {
		return "", false
	}
	value, known := ofServer(property)
	if !known {
		value = kafkaDefault(property)
	}
	if rule.allows(value) {
		return value, !known
	}
	return rule.nearest(value), true
}

func kafkaDefault(property string) string {
	if definition, ok := topics.Topics.Lookup(property); ok {
		return definition.Default
	}
	return "1"
}

// Breach is what is wrong with a topic.
type Breach struct {
	// Key is that of the setting that the topic breaks.
	Key  string
	What string
}

// CheckName returns nil if a topic may have that short name.
func (r *Rules) CheckName(short string) *Breach {
	if r.names == nil || r.names.MatchString(short) {
		return nil
	}
	return &Breach{tenancy.TopicNames, fmt.Sprintf("a topic's name must match %s", r.pattern)}
}

// CheckValue returns nil if a property of a topic may have that value.
func (r *Rules) CheckValue(property, value string) *Breach {
	rule, ok := r.allowed[property]
	if !ok || rule.allows(value) {
		return nil
	}
	return &Breach{tenancy.TopicRule + property, fmt.Sprintf("%s must be %v, not %.100q", property, rule, value)}
}
