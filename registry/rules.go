package registry

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// RuleSet holds rules for clients to run. The registry only checks their shape.
type RuleSet struct {
	Migration []Rule `json:"migrationRules,omitempty"`
	Domain    []Rule `json:"domainRules,omitempty"`
	Encoding  []Rule `json:"encodingRules,omitempty"`
	EnableAt  string `json:"enableAt,omitempty"`
}

// Rule is a condition on a record, or a change to it.
type Rule struct {
	Name      string     `json:"name"`
	Doc       string     `json:"doc,omitempty"`
	Kind      string     `json:"kind"`
	Mode      string     `json:"mode"`
	Type      string     `json:"type"`
	Tags      Names      `json:"tags,omitempty"`
	Params    Properties `json:"params,omitempty"`
	Expr      string     `json:"expr,omitempty"`
	OnSuccess string     `json:"onSuccess,omitempty"`
	OnFailure string     `json:"onFailure,omitempty"`
	Disabled  bool       `json:"disabled"`
}

const maxRuleNameLength = 64

var (
	ruleName       = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_-]*$`)
	ruleKinds      = []string{"TRANSFORM", "CONDITION"}
	migrationModes = []string{"UPGRADE", "DOWNGRADE", "UPDOWN"}
	recordModes    = []string{"WRITE", "READ", "WRITEREAD"}
)

func (s *RuleSet) all() []Rule {
	if s == nil {
		return nil
	}
	return slices.Concat(s.Migration, s.Domain, s.Encoding)
}

func (s *RuleSet) hasType(ruleType string) bool {
	return slices.ContainsFunc(s.all(), func(r Rule) bool { return r.Type == ruleType })
}

// Checked returns a copy in which every rule has a kind and a mode.
func (s *RuleSet) Checked() (*RuleSet, error) {
	if s == nil {
		return nil, nil
	}
	full := &RuleSet{slices.Clone(s.Migration), slices.Clone(s.Domain), slices.Clone(s.Encoding), s.EnableAt}
	names := map[string]bool{}
	for _, phase := range []struct {
		rules []Rule
		modes []string
	}{{full.Migration, migrationModes}, {full.Domain, recordModes}, {full.Encoding, recordModes}} {
		for i := range phase.rules {
			rule := &phase.rules[i]
			rule.Kind = cmp.Or(rule.Kind, "TRANSFORM")
			rule.Mode = cmp.Or(rule.Mode, "WRITEREAD")
			fault := rule.fault(phase.modes)
			if names[rule.Name] {
				fault = "has the name of another"
			}
			if fault != "" {
				return nil, Errorf(CodeInvalidRuleSet, "Invalid rule set: the rule %.100q %s", rule.Name, fault)
			}
			names[rule.Name] = true
		}
	}
	return full, nil
}

func (r *Rule) fault(modes []string) string {
	bothWays := r.Mode == "WRITEREAD" || r.Mode == "UPDOWN"
	switch {
	case !ruleName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > maxRuleNameLength:
		return "needs a name of up to 64 letters, digits, hyphens and underscores that starts with a letter or an underscore"
	case r.Type == "":
		return "needs a type"
	case !slices.Contains(ruleKinds, r.Kind):
		return fmt.Sprint("needs one of the kinds ", ruleKinds)
	case !slices.Contains(modes, r.Mode):
		return fmt.Sprint("needs one of the modes ", modes)
	case !bothWays && strings.Contains(r.OnSuccess+r.OnFailure, ","):
		return "has two actions for one direction"
	}
	return ""
}

// overlaidBy returns both together. A rule of top's replaces one of the same name.
func (s *RuleSet) overlaidBy(top *RuleSet) *RuleSet {
	if s == nil || top == nil {
		return cmp.Or(s, top)
	}
	overlay := func(below, above []Rule) []Rule {
		replaced := map[string]bool{}
		for _, rule := range above {
			replaced[rule.Name] = true
		}
		kept := slices.DeleteFunc(slices.Clone(below), func(r Rule) bool { return replaced[r.Name] })
		return append(kept, above...)
	}
	return &RuleSet{
		overlay(s.Migration, top.Migration), overlay(s.Domain, top.Domain), overlay(s.Encoding, top.Encoding),
		cmp.Or(top.EnableAt, s.EnableAt),
	}
}
