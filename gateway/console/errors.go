package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/registry"
)

// failure is a plain sentence for the reader, with its HTTP status.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

func fail(status int, format string, args ...any) error {
	return &failure{status, fmt.Sprintf(format, args...)}
}

// about names the thing that is missing or forbidden. It leaves other errors, and nil, as they are.
func about(err error, kind, name string) error {
	if _, isPlain := errors.AsType[*failure](err); err == nil || isPlain {
		return err
	}
	switch {
	case errors.Is(err, kerr.InvalidTopicException), errors.Is(err, kerr.InvalidGroupID):
		return fail(http.StatusBadRequest, "No %s can have the name %.300q.", kind, name)
	case statusOf(err) == http.StatusNotFound:
		return fail(http.StatusNotFound, "There is no %s %.300q.", kind, name)
	case statusOf(err) == http.StatusForbidden:
		return fail(http.StatusForbidden, "You may not see the %s %.300q.", kind, name)
	}
	return err
}

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &failure{http.StatusServiceUnavailable, "The server took too long to answer."}
	}
	text := err.Error()
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		text = strings.Replace(text, code.Message+": ", "", 1)
	}
	return &failure{statusOf(err), sentence(text)}
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*registry.Error](err); ok {
		return statusOfRegistry(refusal.Code)
	}
	if _, denied := errors.AsType[*kadm.AuthError](err); denied || errors.Is(err, ErrForbidden) {
		return http.StatusForbidden
	}
	code, ok := errors.AsType[*kerr.Error](err)
	switch {
	case !ok:
		return http.StatusServiceUnavailable
	case strings.HasSuffix(code.Message, "_AUTHORIZATION_FAILED"):
		return http.StatusForbidden
	case code == kerr.UnknownTopicOrPartition, code == kerr.UnknownTopicID, code == kerr.GroupIDNotFound:
		return http.StatusNotFound
	case code == kerr.ThrottlingQuotaExceeded:
		return http.StatusTooManyRequests
	case code.Retriable, code == kerr.UnknownServerError:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func statusOfRegistry(code registry.Code) int {
	switch {
	case code == registry.CodeStore:
		return http.StatusServiceUnavailable
	case code >= 1000:
		return int(code) / 100
	}
	return int(code)
}

// sentence gives an error's text a capital and a full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimRight(text[size:], ". ") + "."
}
