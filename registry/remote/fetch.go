package remote

import (
	"context"
	"fmt"
	"net/url"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/rest"
)

var errEndlessReferences = fmt.Errorf("its schema refers to itself, or to more than %d others", registry.MaxReferences)

// schemaName says where to ask for a schema.
type schemaName struct {
	path string
	// subject is where an id is sought first.
	subject string
	// liveOnly leaves out soft-deleted versions.
	liveOnly bool
}

func nameByID(id int32, subject string) schemaName {
	return schemaName{path: fmt.Sprint("/schemas/ids/", id), subject: subject}
}

// fetch gets a schema with all that it refers to. fetched holds those by their
// paths, and a nil for one that is still being fetched.
func (a api) fetch(ctx context.Context, name schemaName, fetched map[string]*format.Source) (_ *format.Source, doc rest.Document, _ error) {
	query := url.Values{"subject": {name.subject}, "deleted": {fmt.Sprint(!name.liveOnly)}, "referenceFormat": {"qualified"}}
	if err := a.get(ctx, name.path, query, &doc); err != nil {
		return nil, doc, err
	}
	source := &format.Source{Text: doc.Schema}
	for _, ref := range doc.References {
		path := fmt.Sprintf("%s/%d", versionsPath(ref.Subject), ref.Version)
		referent, started := fetched[path]
		if started && referent == nil || len(fetched) > registry.MaxReferences {
			return nil, doc, errEndlessReferences
		}
		if !started {
			fetched[path] = nil
			var err error
			if referent, _, err = a.fetch(ctx, schemaName{path: path}, fetched); err != nil {
				return nil, doc, err
			}
			fetched[path] = referent
		}
		source.References = append(source.References, format.Reference{Name: ref.Name, Source: referent})
	}
	return source, doc, nil
}
