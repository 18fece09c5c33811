// Package remote uses schema registries through their REST API: it copies one into
// another, and decodes and encodes records with the schemas of one.
package remote

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

// api is one registry. The client's typed calls drop fields that a copy must keep.
type api struct{ client *sr.Client }

func (a api) call(ctx context.Context, method, path string, query url.Values, body, answer any) error {
	return a.client.Do(sr.WithParams(ctx, sr.RawParams(query)), method, path, body, answer)
}

func (a api) get(ctx context.Context, path string, query url.Values, answer any) error {
	return a.call(ctx, http.MethodGet, path, query, nil, answer)
}

func versionsPath(subject string) string { return "/subjects/" + url.PathEscape(subject) + "/versions" }

// scoped returns the path of a subject's or a context's config or mode.
func scoped(root, scope string) string {
	if scope == "" {
		return root
	}
	return root + "/" + url.PathEscape(scope)
}

func hasStatus(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	return ok && slices.Contains(statuses, refusal.StatusCode)
}

// isRefusal reports whether err is about one schema or setting, so that others may still pass.
func isRefusal(err error) bool {
	return hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity)
}
