//go:build interop

package native

import (
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func init() {
	queueEngines["kafka"] = func(t *testing.T) *harness.Server {
		cluster := oracle.Start(t, oracle.Options{Properties: map[string]string{
			"group.share.min.record.lock.duration.ms": lockMillis, "group.share.record.lock.duration.ms": lockMillis,
		}})
		return harness.Start(t, harness.Options{Args: []string{"--upstream", cluster.Bootstrap()}})
	}
}
