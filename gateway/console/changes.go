package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/registry/rest"
)

// withBody gives answer the JSON of a request for a change.
func withBody[T any](answer func(*http.Request, Viewer, T) (any, error)) handler {
	return func(r *http.Request, v Viewer) (any, error) {
		if r.ContentLength > rest.MaxBodyBytes {
			return nil, fail(http.StatusRequestEntityTooLarge, "The console takes at most %d MiB at once.", rest.MaxBodyBytes>>20)
		}
		var body T
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil {
			return nil, fail(http.StatusBadRequest, "The request cannot be read: %v.", err)
		}
		return answer(r, v, body)
	}
}

// isPreview is true of a request that is only to say what it would do.
func isPreview(r *http.Request) bool { return r.URL.Query().Has("preview") }

// refusal words one of Kafka's errors, for which the server may have given a reason. The
// deed completes "You may not". It leaves nil as it is.
func refusal(err error, reason, deed string, args ...any) error {
	if err == nil {
		return nil
	}
	status := statusOf(err)
	switch {
	case status == http.StatusForbidden:
		return fail(status, "You may not %s.", fmt.Sprintf(deed, args...))
	case errors.Is(err, kerr.PolicyViolation) && reason == "":
		return fail(status, "A limit of the server, of your tenant or of your user refuses this.")
	case reason == "":
		return err
	}
	return fail(status, "%s", sentence(reason))
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
