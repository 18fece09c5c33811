package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxValueBytes is the longest value that a config may have, which is the
// longest that every version of DescribeConfigs can carry.
const MaxValueBytes = 1<<15 - 1

// Edit applies one operation of IncrementalAlterConfigs to configs. It leaves
// checking the result to the caller, since configs constrain one another.
func (t Table) Edit(configs map[string]string, op kmsg.IncrementalAlterConfigOp, name, value string) error {
	switch op {
	case kmsg.IncrementalAlterConfigOpSet:
		configs[name] = value
		return nil
	case kmsg.IncrementalAlterConfigOpDelete:
		delete(configs, name)
		return nil
	}
	d, _ := t.Lookup(name)
	if d.Type != kmsg.ConfigTypeList {
		return fmt.Errorf("%w: %.100q is not a list, so it can only be set or deleted", ErrInvalid, name)
	}
	if len(value) > MaxValueBytes {
		return errTooLong(name)
	}
	current, ok := configs[name]
	if !ok {
		current = d.Default
	}
	items := SplitList(current)
	given := make(map[string]bool)
	for _, item := range SplitList(value) {
		given[item] = true
	}
	if op == kmsg.IncrementalAlterConfigOpAppend {
		items = distinct(append(items, SplitList(value)...))
	} else {
		items = slices.DeleteFunc(items, func(item string) bool { return given[item] })
	}
	configs[name] = strings.Join(items, ",")
	return nil
}

func errTooLong(name string) error {
	return fmt.Errorf("%w: the value of %s is longer than %d bytes", ErrInvalid, name, MaxValueBytes)
}

// distinct drops repeated items in place.
func distinct(items []string) []string {
	seen := make(map[string]bool)
	return slices.DeleteFunc(items, func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
