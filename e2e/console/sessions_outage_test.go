//go:build interop

package console

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

func TestLoggingInAndOutWhileTheBucketIsAway(t *testing.T) {
	objects := s3test.Start(t)
	s := startWithLogins(t, []string{"--bucket", "s3://" + s3test.Name + "/prod"}, append(objects.Env(), "SLUICE_BUCKET_WAIT=true")...)
	before := s.logIn("admin")

	objects.Intercept(s3test.Fail(http.StatusServiceUnavailable, "ServiceUnavailable", "away"))
	during := s.logIn("admin")
	for _, route := range []string{"GET session", "GET activity", "GET topics", "GET limits"} {
		during.gets(http.StatusOK, route, "")
	}
	before.gets(http.StatusNoContent, "DELETE session", "")
	before.gets(http.StatusUnauthorized, "GET session", "")

	objects.Intercept(nil)
	harness.Eventually(t, "the sessions to be stored", func() bool { return strings.Contains(s.Log(), "sessions are stored again") })
	s.Restart(t)
	during.gets(http.StatusOK, "GET session", "")
	before.gets(http.StatusUnauthorized, "GET session", "")
}

func TestTheStatusPagesWorkWhileTheClusterIsFrozen(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	s := startWithLogins(t, []string{"--upstream", cluster.ListenAddrs()[0]})
	cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, nil, true // It answers nothing.
	})
	p := s.logIn("admin")

	var answered atomic.Int32
	for range 6 {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.HTTPAddr+"/console/api/groups", nil)
		req.SetBasicAuth("admin", password)
		go func() {
			if resp, err := http.DefaultClient.Do(req); err == nil {
				resp.Body.Close()
			}
			answered.Add(1)
		}()
	}
	time.Sleep(time.Second) // They take their places in the queue.
	for _, route := range []string{"GET session", "GET activity", "GET clients", "GET quotas", "GET limits"} {
		p.gets(http.StatusOK, route, "")
	}
	if answered.Load() > 0 {
		t.Error("the status pages waited for those that need the cluster")
	}
}
