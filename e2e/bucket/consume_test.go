package bucket

import (
	"bufio"
	"strings"
	"testing"

	"github.com/sluice/sluice/store/bucket/s3/s3test"
)

func TestConsumeSaysThatItWaitsForTheBucket(t *testing.T) {
	t.Parallel()
	values := large(1)
	store, s := evictedJobs(t, values)
	store.Intercept(onDownloads(s3test.Fail(403, "AccessDenied", "not now")))
	var printed strings.Builder
	consume := s.Command(t, nil, "consume", "jobs")
	consume.Stdout = &printed
	messages, err := consume.StderrPipe()
	must(t, err)
	must(t, consume.Start())
	message, err := bufio.NewReader(messages).ReadString('\n')
	must(t, err)
	mentions(t, message, "waiting for records", "bucket")

	store.Intercept(nil)
	must(t, consume.Wait())
	if printed.String() != strings.Join(values, "\n")+"\n" {
		t.Errorf("it printed %d bytes of %d records", printed.Len(), len(values))
	}
}
