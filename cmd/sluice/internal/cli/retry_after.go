package cli

import (
	"net/http"
	"strconv"
	"time"
)

// registryClient returns an HTTP client that waits out a quota, if that takes less
// than timeout. A command that makes many requests would otherwise never finish.
func registryClient(transport http.RoundTripper, timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, Transport: retryAfter{transport}}
}

// retryAfter sends a request again when a 429 says to. Nothing of it was executed.
type retryAfter struct{ next http.RoundTripper }

func (t retryAfter) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	for {
		resp, err := t.next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		wait, retries := waitAskedBy(resp)
		deadline, limited := ctx.Deadline()
		if !retries || limited && time.Until(deadline) < wait {
			return resp, nil
		}
		resp.Body.Close()
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		req = req.Clone(ctx)
		if req.GetBody != nil {
			req.Body, err = req.GetBody()
		}
		if err != nil {
			return nil, err
		}
	}
}

func waitAskedBy(resp *http.Response) (wait time.Duration, asked bool) {
	seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31)
	return time.Duration(max(seconds, 1)) * time.Second, err == nil && resp.StatusCode == http.StatusTooManyRequests
}
