package client

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// subscription is the topics that a consumer or a queue wants. The client matches the
// pattern itself, and gives its group the names. So a pattern means the same with and
// without a group, and in a share group, whose protocol has none.
type subscription struct {
	// named is sorted.
	named   []string
	pattern *regexp.Regexp
}

func newSubscription(topics []string, pattern string) (subscription, error) {
	s := subscription{named: slices.Compact(slices.Sorted(slices.Values(topics)))}
	if pattern == "" {
		return s, nil
	}
	var err error
	s.pattern, err = regexp.Compile(pattern)
	if err != nil {
		return s, invalid("TopicPattern: %v", err)
	}
	s.pattern.Longest()
	return s, nil
}

func (s subscription) names(topic string) bool {
	_, found := slices.BinarySearch(s.named, topic)
	return found
}

func (s subscription) matches(topic string) bool {
	return !strings.HasPrefix(topic, "__") && s.pattern.FindString(topic) == topic
}

// resolve returns the topics that are named or match now, sorted. before is what it
// returned last time.
func (s subscription) resolve(ctx context.Context, l *link, before []string) ([]string, error) {
	if s.pattern == nil {
		return s.named, nil
	}
	listed, err := listTopics(ctx, l)
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(topic string) bool { return !s.matches(topic) })
	topics := slices.Concat(s.named, listed)
	slices.Sort(topics)
	// A list leaves out a topic that is in trouble, and a place in that must not be given up.
	var troubled []string
	for _, topic := range without(before, topics) {
		_, err := describeTopic(ctx, l, topic, false)
		if !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrUnauthorized) {
			troubled = append(troubled, topic)
		}
	}
	topics = slices.Compact(slices.Sorted(slices.Values(append(topics, troubled...))))
	if !slices.Equal(topics, before) {
		l.client.config.Logger.Info("the topics of a pattern have changed", "pattern", s.pattern.String(), "added", without(topics, before), "removed", without(before, topics))
	}
	return topics, nil
}

// without returns the names that are not in sorted.
func without(names, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}
