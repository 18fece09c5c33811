// Package refusal carries one of Kafka's error codes with a message of our own,
// for the requests that the gateway answers itself.
package refusal

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type refusal struct {
	code    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.code }

// New returns an error that matches code.
func New(code *kerr.Error, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// Invalid is New with INVALID_REQUEST.
func Invalid(format string, args ...any) error { return New(kerr.InvalidRequest, format, args...) }

// Wire returns the fields that report err, which may be nil.
func Wire(err error) (code int16, message *string) {
	if err == nil {
		return 0, nil
	}
	code = kerr.UnknownServerError.Code
	if r, ok := errors.AsType[*refusal](err); ok {
		code = r.code.Code
	} else if errors.Is(err, context.DeadlineExceeded) {
		code = kerr.RequestTimedOut.Code
	}
	return code, new(fmt.Sprintf("%.1000s", err))
}
