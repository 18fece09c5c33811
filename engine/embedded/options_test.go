package embedded_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine/embedded"
)

func TestTopicDefaultsAreChecked(t *testing.T) {
	for name, value := range map[string]any{"retention.mz": 1, "retention.ms": "ok"} {
		c := config.Default()
		c.Topics.Defaults = config.TopicConfigs{name: value}
		err := embedded.CheckConfig(&c)
		if err == nil || !strings.HasPrefix(err.Error(), "topics.defaults: ") || !strings.Contains(err.Error(), name) {
			t.Errorf("%s = %v: got %v", name, value, err)
		}
	}
}
