package rest

import "github.com/sluice/sluice/registry"

func numbers(versions []registry.Version) []int32 {
	return each(versions, func(v registry.Version) int32 { return v.Number })
}

func (c *call) subjects() (any, error) {
	prefix := c.qualify(c.query.Get("subjectPrefix"))
	if !c.query.Has("subjectPrefix") && c.request.PathValue("context") == "" {
		prefix = registry.AnyContext
	}
	names, err := c.registry.Subjects(c.ctx, prefix, c.show())
	return page(c, names, err)
}

func (c *call) versions() (any, error) {
	versions, err := c.registry.Versions(c.ctx, c.subject, c.show())
	return page(c, numbers(versions), err)
}

func (c *call) register() (any, error) {
	reg, err := c.sent()
	if err != nil {
		return nil, err
	}
	d, err := c.describe(c.registry.Register(c.ctx, reg))
	d.Subject = ""
	return d, err
}

func (c *call) lookup() (any, error) {
	reg, err := c.sent()
	if err != nil {
		return nil, err
	}
	return c.describe(c.registry.Lookup(c.ctx, c.subject, reg.Schema, reg.Normalize, c.show()))
}

func (c *call) latestWithMetadata() (any, error) {
	keys, values := c.query["key"], c.query["value"]
	wanted := registry.Properties{}
	for i := range min(len(keys), len(values)) {
		wanted[keys[i]] = values[i]
	}
	return c.describeFully(c.registry.LatestWith(c.ctx, c.subject, wanted, c.show()))
}

func (c *call) byVersion() (Document, error) {
	number, err := c.number()
	if err != nil {
		return Document{}, err
	}
	return c.describeFully(c.registry.Version(c.ctx, c.subject, number, c.show()))
}

func (c *call) version() (any, error) { return c.byVersion() }

func (c *call) versionText() (any, error) {
	d, err := c.byVersion()
	return verbatim(d.Schema), err
}

func (c *call) referencedBy() (any, error) {
	number, err := c.number()
	if err != nil {
		return nil, err
	}
	ids, err := c.registry.ReferencedBy(c.ctx, c.subject, number)
	return page(c, ids, err)
}

func (c *call) deleteSubject() (any, error) {
	versions, err := c.registry.DeleteSubject(c.ctx, c.subject, c.flag("permanent"))
	return numbers(versions), err
}

func (c *call) deleteVersion() (any, error) {
	number, err := c.number()
	if err != nil {
		return nil, err
	}
	return c.registry.DeleteVersion(c.ctx, c.subject, number, c.flag("permanent"))
}

func (c *call) check() (any, error) {
	reg, err := c.sent()
	number := int32(registry.AsRegistering)
	if err == nil && c.request.PathValue("version") != "" {
		number, err = c.number()
	}
	if err != nil {
		return nil, err
	}
	reasons, err := c.registry.Check(c.ctx, c.subject, number, reg.Schema)
	if err != nil && registry.CodeOf(err) == registry.CodeInvalidSchema && c.flag("verbose") {
		reasons, err = []string{err.Error()}, nil
	}
	answer := map[string]any{"is_compatible": len(reasons) == 0}
	if c.flag("verbose") {
		answer["messages"] = append([]string{}, reasons...)
	}
	return answer, err
}
