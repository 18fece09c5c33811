package rest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/registry"
)

type refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func writeError(w http.ResponseWriter, err error) {
	code := int(registry.CodeOf(err))
	status := code
	if status > 999 {
		status /= 100
	}
	write(w, status, refusal{code, err.Error()})
}

// JSONErrors turns what next refuses with http.Error, under Roots, into the API's
// JSON. Clients parse every refusal, also one for a failed login or an unknown path.
func JSONErrors(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.ContainsFunc(Roots, func(root string) bool { return strings.HasPrefix(r.URL.Path+"/", root+"/") }) {
			next.ServeHTTP(w, r)
			return
		}
		held := &errorHolder{ResponseWriter: w}
		next.ServeHTTP(held, r)
		switch held.status {
		case 0:
		case http.StatusNotFound, http.StatusMethodNotAllowed:
			writeError(w, registry.Errorf(registry.Code(held.status), "This registry does not offer %.20s %.200s", r.Method, r.URL.Path))
		default:
			write(w, held.status, refusal{held.status, strings.TrimSpace(held.text.String())})
		}
	})
}

// errorHolder keeps a refusal in plain text back, and passes all else on.
type errorHolder struct {
	http.ResponseWriter
	// status is 0 unless it holds one.
	status int
	text   strings.Builder
}

// Unwrap is for http.ResponseController.
func (h *errorHolder) Unwrap() http.ResponseWriter { return h.ResponseWriter }

func (h *errorHolder) WriteHeader(status int) {
	if status >= http.StatusBadRequest && h.Header().Get("Content-Type") != contentType {
		h.status = status
		return
	}
	h.ResponseWriter.WriteHeader(status)
}

func (h *errorHolder) Write(data []byte) (int, error) {
	if h.status != 0 {
		return h.text.Write(data)
	}
	return h.ResponseWriter.Write(data)
}
