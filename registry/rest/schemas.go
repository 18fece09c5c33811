package rest

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/sluice/sluice/registry"
)

// document is a schema as it is sent and returned. A type is left out if it is Avro.
type document struct {
	Subject    string               `json:"subject,omitempty"`
	Version    int32                `json:"version,omitempty"`
	ID         int32                `json:"id,omitempty"`
	Type       registry.Type        `json:"schemaType,omitempty"`
	References []registry.Reference `json:"references,omitempty"`
	Schema     string               `json:"schema"`
	Deleted    bool                 `json:"deleted,omitempty"`
	Metadata   any                  `json:"metadata,omitempty"`
	RuleSet    any                  `json:"ruleSet,omitempty"`
}

// sent reads the request's schema. It also checks the format asked for, so that a
// registration does not fail after it has landed.
func (c *call) sent() (registry.Registration, error) {
	var d document
	err := c.body(&d)
	switch {
	case err != nil:
	case isSet(d.RuleSet):
		err = registry.Errorf(registry.CodeInvalidRuleSet, "This registry does not keep rule sets")
	case isSet(d.Metadata):
		err = registry.Errorf(registry.CodeInvalidSchema, "This registry does not keep metadata")
	default:
		_, err = c.serialized()
	}
	schema := registry.Schema{Type: d.Type, Text: d.Schema, References: d.References}
	return registry.Registration{Subject: c.subject, Schema: schema, ID: d.ID, Number: d.Version, Deleted: d.Deleted}, err
}

func (c *call) serialized() (bool, error) {
	format := c.query.Get("format")
	if format != "" && format != "serialized" {
		return false, registry.Errorf(registry.CodeBadRequest, `The format %.40q is not offered; "serialized" is`, format)
	}
	return format != "", nil
}

func (c *call) describe(v registry.Version, err error) (d document, _ error) {
	if err != nil {
		return d, err
	}
	serialized, err := c.serialized()
	if err != nil {
		return d, err
	}
	d = document{Subject: v.Subject, Version: v.Number, ID: v.ID, References: v.References, Deleted: v.Deleted}
	if v.Type != registry.Avro {
		d.Type = v.Type
	}
	d.Schema, err = c.registry.Text(c.ctx, v.Schema, serialized)
	return d, err
}

func (c *call) types() (any, error) {
	return []registry.Type{registry.Avro, registry.JSON, registry.Protobuf}, nil
}

func (c *call) contexts() (any, error) { return page(c, []string{"."}, nil) }

// prefix drops the wildcard with which clients ask for the subjects of all contexts.
func (c *call) prefix() string {
	if prefix := c.query.Get("subjectPrefix"); prefix != ":*:" {
		return prefix
	}
	return ""
}

// allSchemas streams, because many versions can share one large text.
func (c *call) allSchemas() (any, error) {
	all, err := c.registry.All(c.ctx, c.prefix(), c.show(), c.flag("latestOnly"))
	if err == nil {
		_, err = c.serialized()
	}
	all, err = page(c, all, err)
	return streamed(func(w io.Writer) error {
		_, _ = io.WriteString(w, "[")
		for i, v := range all {
			if i > 0 {
				_, _ = io.WriteString(w, ",")
			}
			d, err := c.describe(v, nil)
			if err == nil {
				err = json.NewEncoder(w).Encode(d)
			}
			if err != nil {
				return err
			}
		}
		_, err := io.WriteString(w, "]\n")
		return err
	}), err
}

func (c *call) byID() (document, error) {
	id, err := c.id()
	if err != nil {
		return document{}, err
	}
	schema, err := c.registry.Schema(c.ctx, id)
	return c.describe(registry.Version{Schema: schema}, err)
}

func (c *call) schemaByID() (any, error) { return c.byID() }

func (c *call) textByID() (any, error) {
	d, err := c.byID()
	return verbatim(d.Schema), err
}

func (c *call) uses() ([]registry.Version, error) {
	id, err := c.id()
	if err != nil {
		return nil, err
	}
	return c.registry.Uses(c.ctx, id, c.show())
}

func (c *call) subjectsOfID() (any, error) {
	uses, err := c.uses()
	return page(c, slices.Compact(each(uses, func(v registry.Version) string { return v.Subject })), err)
}

func (c *call) versionsOfID() (any, error) {
	uses, err := c.uses()
	return page(c, each(uses, func(v registry.Version) any { return map[string]any{"subject": v.Subject, "version": v.Number} }), err)
}
