//go:build interop

package native

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func init() {
	queueEngines["kafka"] = func(t *testing.T, lock time.Duration) *harness.Server {
		cluster := oracle.Start(t, oracle.Options{Properties: map[string]string{
			"group.share.min.record.lock.duration.ms": "1000", "group.share.record.lock.duration.ms": fmt.Sprint(lock.Milliseconds()),
		}})
		return harness.Start(t, harness.Options{Args: []string{"--upstream", cluster.Bootstrap()}})
	}
}
