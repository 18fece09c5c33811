package statefile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine/topicrules"
	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/internal/typed"
)

// limits are the settings of a tenant or of a user.
type limits struct {
	settings settings
	rules    topicrules.Rules
}

func limitsOf(all settings) limits {
	l := limits{settings: all}
	for name, s := range all {
		_, _ = l.rules.Set(name, strings.TrimSpace(s.value)) // They have been checked.
	}
	return l
}

func readLimits(t *table) limits {
	l := limitsOf(t.settings("limits", limitValue))
	if err := l.rules.CheckDefaults(); err != nil {
		t.fail("limits", "%w", err)
	}
	return l
}

// limitValue turns durations and sizes into numbers, and checks the result.
func limitValue(key, value string) (_ string, err error) {
	thing, isMax := strings.CutPrefix(key, tenancy.Max)
	rate, isQuota := strings.CutPrefix(key, tenancy.Quota)
	switch {
	case isQuota && slices.Contains(quotaKeys, rate):
		return rateValue(key, value)
	case isMax && slices.Contains(tenancy.Limited, thing):
		if value, err = typed.Config(key, value); err != nil {
			return "", err
		}
		if n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err != nil || n < 0 {
			return "", fmt.Errorf("%s is %.100q, and must be a whole number of 0 or more", key, value)
		}
		return value, nil
	case key != tenancy.TopicNames:
		if value, err = ruleValue(key, value); err != nil {
			return "", err
		}
	}
	known, err := new(topicrules.Rules).Set(key, strings.TrimSpace(value))
	if !known {
		return "", fmt.Errorf("there is no limit %.100q; the limits are max.%s, quota.KEY, topic.names, topic.rule.NAME and topic.default.NAME",
			key, strings.Join(tenancy.Limited, ", max."))
	}
	if err != nil {
		return "", fmt.Errorf("%.100s: %w", key, err)
	}
	return value, nil
}

var ruleSeparator = regexp.MustCompile(`\.\.|\|`)

// ruleValue converts each value of a rule, or the one of a default.
func ruleValue(key, rule string) (converted string, err error) {
	separators := append(ruleSeparator.FindAllString(rule, -1), "")
	config := strings.TrimPrefix(strings.TrimPrefix(key, tenancy.TopicRule), tenancy.TopicDefault)
	for i, value := range ruleSeparator.Split(rule, -1) {
		if strings.TrimSpace(value) != "" {
			if value, err = typed.Config(config, value); err != nil {
				return "", err
			}
		}
		converted += value + separators[i]
	}
	return converted, nil
}

// exceeded reports whether there is a limit on a thing, and count is above it.
func (l limits) exceeded(thing string, count int) bool {
	most, err := strconv.Atoi(strings.TrimSpace(l.settings[tenancy.Max+thing].value))
	return err == nil && count > most
}

// breaches calls report for each rule that a topic breaks by what it does not share with old, which may be nil.
func (l limits) breaches(short string, t, old *topic, report func(line int, breach *topicrules.Breach)) {
	check := func(line int, breach *topicrules.Breach) {
		if breach != nil {
			report(line, breach)
		}
	}
	if old == nil {
		old = new(topic)
		check(t.line, l.rules.CheckName(short))
	}
	if t.partitions > old.partitions {
		check(t.partitionsLine, l.rules.CheckValue(tenancy.Partitions, fmt.Sprint(t.partitions)))
	}
	if t.replicas > 0 && old.replicas == 0 {
		check(t.replicasLine, l.rules.CheckValue(tenancy.Replication, fmt.Sprint(t.replicas)))
	}
	for name, value := range editsBetween(old.configs, t.configs).sorted() {
		if value != nil {
			check(t.configs[name].line, l.rules.CheckValue(name, *value))
		}
	}
}

// imposed returns the value that the rules give a topic which leaves a config out, if they give one.
func (l limits) imposed(t *topic, config string) (value string, isImposed bool) {
	return l.rules.Default(config, func(string) (string, bool) {
		value, known := t.defaults[config]
		return value, known
	})
}
