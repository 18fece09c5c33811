package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/client"
)

func topicNames(ctx context.Context, admin *kadm.Client) []string {
	topics, _ := admin.ListTopics(ctx)
	return topics.Names()
}

// byRegex gives commands the flag that topicPattern looks at.
func (a *app) byRegex(commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().BoolVarP(&a.regex, "regex", "r", false, "take each topic as a regular expression that a whole name must match")
	}
}

// topicPattern joins the arguments into one expression, or returns nil without --regex.
func (a *app) topicPattern(args []string) (*regexp.Regexp, error) {
	var choices []string
	for _, arg := range args {
		if arg == "" {
			return nil, usagef("the name of a topic is empty")
		}
		if !a.regex && strings.ContainsAny(arg, `*?[]()|^$\+`) {
			return nil, usagef("%q cannot be the name of a topic; if it is a regular expression, add --regex", arg)
		}
		if _, err := regexp.Compile(arg); a.regex && err != nil {
			return nil, usagef("%w; a regular expression is like orders-.*", err)
		}
		choices = append(choices, "(?:"+arg+")")
	}
	if !a.regex {
		return nil, nil
	}
	pattern, err := regexp.Compile("^(?:" + strings.Join(choices, "|") + ")$")
	return pattern, Usage(err)
}

// matchingTopics returns the arguments, or with --regex the topics that match, sorted.
// As in the SDK, no expression matches a name that starts with two underscores.
func (a *app) matchingTopics(ctx context.Context, admin *kadm.Client, args []string) ([]string, error) {
	pattern, err := a.topicPattern(args)
	if pattern == nil {
		return args, err
	}
	topics, err := admin.ListTopics(ctx)
	return slices.DeleteFunc(topics.Names(), func(name string) bool { return strings.HasPrefix(name, "__") || !pattern.MatchString(name) }), err
}

// chosenTopics is matchingTopics for a command that needs some.
func (a *app) chosenTopics(ctx context.Context, admin *kadm.Client, args []string) ([]string, error) {
	names, err := a.matchingTopics(ctx, admin, args)
	if err == nil && len(names) == 0 {
		err = noTopicMatches(args)
	}
	return names, err
}

func noTopicMatches(args []string) error {
	return &wordedError{"no topic matches " + printable(strings.Join(args, " or ")) + "; an expression must match a whole name, as orders-.* does", client.ErrNotFound}
}
