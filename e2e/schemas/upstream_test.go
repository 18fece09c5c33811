//go:build interop

package schemas

import (
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

func TestGatewaysOfOneKafkaShareARegistry(t *testing.T) {
	options := harness.Options{Args: []string{"--upstream", oracle.Start(t, oracle.Options{}).Bootstrap()}}
	gateways := []*harness.Server{harness.Start(t, options), harness.Start(t, options)}
	var all sync.WaitGroup
	for g, s := range gateways {
		here, there := dial(s), dial(gateways[1-g])
		all.Go(func() {
			for i := range 5 {
				text := user(fmt.Sprintf(`,{"name":"f%d_%d","type":"int","default":0}`, g, i))
				id, err := here.RegisterSchema(t.Context(), "users", sr.Schema{Schema: text}, -1, -1)
				if got, _ := there.SchemaTextByID(t.Context(), id); err != nil || got != text {
					t.Errorf("id %d is %s here, and %s there; error %v", id, text, got, err)
				}
			}
		})
	}
	all.Wait()
	converse(t, gateways[0], []step{{"DELETE /subjects/users/versions/3", "", "3"}})
	gateways[0].Crash(t)
	for _, s := range gateways {
		converse(t, s, []step{{"GET /subjects/users/versions", "", "[1,2,4,5,6,7,8,9,10]"}})
	}
}
