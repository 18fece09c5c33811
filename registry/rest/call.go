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

	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/registry"
)

// call is one request.
type call struct {
	server   Server
	registry registry.Access
	ctx      context.Context
	request  *http.Request
	query    url.Values
	// context is the one that the path starts with, or the default one.
	context string
	// subject is the context if the path has none.
	subject string
}

// qualify puts a subject or a prefix in the path's context, unless it names its own.
func (c *call) qualify(subject string) string {
	if strings.HasPrefix(subject, registry.AnyContext) {
		return subject
	}
	return registry.Qualify(c.context, subject)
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
		return 0, registry.Errorf(registry.CodeInvalidVersion, `The specified version '%.40s' is not a valid version id. It must be from 1 to 2147483647, or "latest"`, given)
	}
	return int32(n), nil
}

func (c *call) id() (int32, error) {
	given := c.request.PathValue("id")
	id, err := strconv.ParseInt(given, 10, 32)
	if err != nil {
		return 0, registry.Errorf(registry.CodeSchemaNotFound, "Schema %.40q not found", given)
	}
	return int32(id), nil
}

func (c *call) body(into any) error {
	data, err := io.ReadAll(text.NewReader(c.request.Body))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return registry.Errorf(registry.CodeTooLarge, "The request has more than %d bytes; a schema may have %d", MaxBodyBytes, registry.MaxSchemaBytes)
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	wrong, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	if isWrongType && wrong.Field == "" {
		return registry.Errorf(registry.CodeBadRequest, "The request's body has a JSON %s where an object was expected", wrong.Value)
	}
	if isWrongType && strings.HasSuffix(wrong.Field, "schema") {
		return registry.Errorf(registry.CodeBadRequest, `The request's "schema" must be a string that holds the schema, not a JSON %s`, wrong.Value)
	}
	if err != nil {
		return registry.Errorf(registry.CodeBadRequest, "The request's body is not the JSON that was expected: %v", err)
	}
	return nil
}

// page applies offset and limit. Its result is never nil, so it encodes as a list.
func page[T any](c *call, all []T, err error) ([]T, error) {
	bounds := map[string]int{"offset": 0, "limit": 0}
	for name := range bounds {
		if given := c.query.Get(name); given != "" && err == nil {
			if bounds[name], err = strconv.Atoi(given); err != nil {
				err = registry.Errorf(registry.CodeBadRequest, "The %s %.40q is not a number", name, given)
			}
		}
	}
	all = all[min(max(bounds["offset"], 0), len(all)):]
	if limit := bounds["limit"]; limit > 0 {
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
