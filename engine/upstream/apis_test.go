package upstream

import (
	"testing"

	rows "github.com/sluice/sluice/engine/api"
)

func TestEveryAPIHasARow(t *testing.T) {
	for key := range apis {
		if rows.Of(key) == nil {
			t.Errorf("%s has no row in engine/api", key.Name())
		}
	}
}
