// Package rest serves a registry through the REST API of Confluent's Schema Registry.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/registry"
)

const contentType = "application/vnd.schemaregistry.v1+json"

// maxBodyBytes leaves room for the largest schema, escaped, and its references.
const maxBodyBytes = 3 * registry.MaxSchemaBytes

// patience bounds a request, short of the HTTP server's own time limit.
const patience = 25 * time.Second

// Roots are the paths under which the API lies.
var Roots = []string{"/subjects", "/schemas", "/compatibility", "/config", "/mode", "/contexts", "/associations"}

var routes = map[string]func(*call) (any, error){
	"GET /schemas/types":             (*call).types,
	"GET /schemas":                   (*call).allSchemas,
	"GET /schemas/ids/{id}":          (*call).schemaByID,
	"GET /schemas/ids/{id}/schema":   (*call).textByID,
	"GET /schemas/ids/{id}/subjects": (*call).subjectsOfID,
	"GET /schemas/ids/{id}/versions": (*call).versionsOfID,

	"GET /subjects":                                           (*call).subjects,
	"POST /subjects/{subject}":                                (*call).lookup,
	"DELETE /subjects/{subject}":                              (*call).deleteSubject,
	"GET /subjects/{subject}/versions":                        (*call).versions,
	"POST /subjects/{subject}/versions":                       (*call).register,
	"GET /subjects/{subject}/versions/{version}":              (*call).version,
	"DELETE /subjects/{subject}/versions/{version}":           (*call).deleteVersion,
	"GET /subjects/{subject}/versions/{version}/schema":       (*call).versionText,
	"GET /subjects/{subject}/versions/{version}/referencedby": (*call).referencedBy,

	"POST /compatibility/subjects/{subject}/versions":           (*call).check,
	"POST /compatibility/subjects/{subject}/versions/{version}": (*call).check,

	"GET /config": (*call).level, "GET /config/{subject}": (*call).level,
	"PUT /config": (*call).setLevel, "PUT /config/{subject}": (*call).setLevel,
	"DELETE /config": (*call).resetLevel, "DELETE /config/{subject}": (*call).resetLevel,
	"GET /mode": (*call).mode, "GET /mode/{subject}": (*call).mode,
	"PUT /mode": (*call).setMode, "PUT /mode/{subject}": (*call).setMode,
	"DELETE /mode": (*call).resetMode, "DELETE /mode/{subject}": (*call).resetMode,

	"GET /contexts": (*call).contexts,
}

// Handler serves everything under Roots. open returns the registry as the sender
// of a request may use it.
func Handler(open func(*http.Request) registry.Access) http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range routes {
		handle := func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), patience)
			defer cancel()
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			answer, err := serve(&call{open(r), ctx, r, r.URL.Query(), r.PathValue("subject")})
			if err != nil {
				writeError(w, err)
				return
			}
			write(w, http.StatusOK, answer)
		}
		mux.HandleFunc(pattern, handle)
		mux.HandleFunc(pattern+"/{$}", handle)
	}
	// Serializers ask for features that may be missing, and parse the refusal.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, registry.Errorf(http.StatusNotFound, "This registry does not offer %s %.200s", r.Method, r.URL.Path))
	})
	return mux
}

func writeError(w http.ResponseWriter, err error) {
	code := int(registry.CodeOf(err))
	status := code
	if status > 999 {
		status /= 100
	}
	write(w, status, map[string]any{"error_code": code, "message": err.Error()})
}

// verbatim is an answer that is not to be encoded.
type verbatim string

// streamed is an answer too large to hold whole. It writes itself.
type streamed func(io.Writer) error

// write leaves a failure to be noticed by the client, whose connection it is.
func write(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	switch answer := answer.(type) {
	case verbatim:
		_, _ = io.WriteString(w, string(answer))
	case streamed:
		if answer(w) != nil {
			panic(http.ErrAbortHandler)
		}
	default:
		_ = json.NewEncoder(w).Encode(answer)
	}
}

// call is one request.
type call struct {
	registry registry.Access
	ctx      context.Context
	request  *http.Request
	query    url.Values
	// subject is registry.Global if the path has none.
	subject string
}

func (c *call) flag(name string) bool { return strings.EqualFold(c.query.Get(name), "true") }

func (c *call) show() registry.Show {
	switch {
	case c.flag("deletedOnly"):
		return registry.OnlyDeleted
	case c.flag("deleted"):
		return registry.LiveAndDeleted
	}
	return registry.Live
}

func (c *call) number() (int32, error) {
	given := c.request.PathValue("version")
	if strings.EqualFold(given, "latest") {
		return registry.Latest, nil
	}
	n, err := strconv.ParseInt(given, 10, 32)
	if err != nil || n < 1 && n != registry.Latest {
		return 0, registry.Errorf(registry.CodeInvalidVersion, `The version %.40q is invalid: it must be from 1 to 2147483647, or "latest"`, given)
	}
	return int32(n), nil
}

func (c *call) id() (int32, error) {
	given := c.request.PathValue("id")
	id, err := strconv.ParseInt(given, 10, 32)
	if err != nil {
		return 0, registry.Errorf(registry.CodeSchemaNotFound, "Schema ID %.40q not found", given)
	}
	return int32(id), nil
}

func (c *call) body(into any) error {
	data, err := io.ReadAll(text.NewReader(c.request.Body))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return registry.Errorf(registry.CodeTooLarge, "The request has more than %d bytes; a schema may have %d", maxBodyBytes, registry.MaxSchemaBytes)
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "schema" {
		return registry.Errorf(registry.CodeBadRequest, `The request's "schema" must be a string that holds the schema, not a JSON %s`, wrong.Value)
	}
	if err != nil {
		return registry.Errorf(registry.CodeBadRequest, "The request's body is not the JSON that was expected: %v", err)
	}
	return nil
}

// page applies offset and limit. Its result is never nil, so it encodes as a list.
func page[T any](c *call, all []T, err error) ([]T, error) {
	bounds := map[string]int{"offset": 0, "limit": -1}
	for name := range bounds {
		if given := c.query.Get(name); given != "" && err == nil {
			if bounds[name], err = strconv.Atoi(given); err != nil {
				err = registry.Errorf(registry.CodeBadRequest, "The %s %.40q is not a number", name, given)
			}
		}
	}
	all = all[min(max(bounds["offset"], 0), len(all)):]
	if limit := bounds["limit"]; limit >= 0 {
		all = all[:min(limit, len(all))]
	}
	return append([]T{}, all...), err
}

func each[T, U any](list []T, convert func(T) U) []U {
	converted := make([]U, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// isSet reports whether a JSON value says anything. Clients send empty ones.
func isSet(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if isSet(member) {
				return true
			}
		}
		return false
	case []any:
		return len(value) > 0
	}
	return value != nil && value != "" && value != false
}
