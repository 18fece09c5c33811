//go:build interop

package bucket

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// A fetch gives up on its download after 15 seconds, and then answers with no records and no error.
func TestConsumeDoesNotTakeAHangingBucketForTheEnd(t *testing.T) {
	t.Parallel()
	values := large(1)
	store, s := evictedJobs(t, values)
	stuck, unstick := context.WithTimeout(t.Context(), 25*time.Second)
	defer unstick()
	store.Intercept(onDownloads(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		<-stuck.Done()
		store.ServeHTTP(w, r)
	}))
	got := harness.Run(t, s.Command(t, nil, "consume", "jobs"), "")
	mentions(t, got.Stderr, "waiting for records", "bucket")
	if got.Code != 0 || got.Stdout != strings.Join(values, "\n")+"\n" {
		t.Errorf("it printed %d bytes of %d records, and ended with %d", len(got.Stdout), len(values), got.Code)
	}
}
