// Package e2e tests the built binary through real clients.
package e2e

import (
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
