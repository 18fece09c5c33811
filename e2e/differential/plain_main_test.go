//go:build !interop

package differential

import (
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	if err := runWithSluice(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
