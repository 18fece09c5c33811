package upstream

import (
	"testing"

	"github.com/sluice/sluice/engine/api"
)

func TestEveryAPIHasARow(t *testing.T) {
	for key := range apis {
		if api.Of(key) == nil {
			t.Errorf("%s has no row in engine/api", key.Name())
		}
	}
}
