package config

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is written with its unit, as in "30s" or "168h".
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(string(text))))
	if err != nil {
		return fmt.Errorf(`%q is not a duration such as "500ms", "30s" or "168h"`, text)
	}
	*d = Duration(parsed)
	return nil
}

func (d Duration) String() string { return time.Duration(d).String() }

// Size is a number of bytes, written bare or as in "64MiB".
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	parsed, err := humanize.ParseBytes(strings.ReplaceAll(strings.TrimSpace(string(text)), "_", ""))
	if err != nil || parsed > math.MaxInt64 {
		return fmt.Errorf(`%q is not a size such as 1048576 or "64MiB"`, text)
	}
	*s = Size(parsed)
	return nil
}

func (s Size) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(max(s, 0))), " ", "") }

// TopicConfigs holds Kafka topic configs. TOML reads an unquoted retention.ms as
// a table within a table, so values may nest.
type TopicConfigs map[string]any

// Flat returns the configs by their dotted names, with the values as Kafka takes them.
func (t TopicConfigs) Flat() map[string]string {
	flat := map[string]string{}
	for key, value := range t {
		key = strings.ToLower(key)
		switch value := value.(type) {
		case map[string]any:
			for inner, text := range TopicConfigs(value).Flat() {
				flat[key+"."+inner] = text
			}
		case []any:
			items := make([]string, len(value))
			for i, item := range value {
				items[i] = fmt.Sprint(item)
			}
			flat[key] = strings.Join(items, ",")
		default:
			flat[key] = fmt.Sprint(value)
		}
	}
	return flat
}

// parseTopicConfigs reads the environment's form: name=value pairs with spaces between.
func parseTopicConfigs(text string) (any, error) {
	configs := TopicConfigs{}
	for pair := range strings.FieldsSeq(text) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not of the form name=value", pair)
		}
		configs[name] = value
	}
	return configs, nil
}
