//go:build interop

package native

import (
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func init() {
	sdkEngines["kafka"] = func(t *testing.T) *harness.Server {
		return harness.Start(t, harness.Options{Args: []string{"--upstream", oracle.Start(t, oracle.Options{}).Bootstrap()}})
	}
}
