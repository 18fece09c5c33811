package registry

import (
	"context"
	"slices"
)

var errNoSchema = Errorf(CodeSchemaNotFound, "Schema not found")

// Lookup returns the version of a subject, or of a namesake, that has a schema. If
// none has it as it was sent, one that has it normalized will do.
func (a Access) Lookup(ctx context.Context, subject string, s Schema, normalize bool, show Show) (Version, error) {
	var missing error
	subjects, err := viewSubject(ctx, a, subject, func(c *catalog, subject string) ([]string, error) {
		normalize = normalize || c.config(subject).normalizes()
		missing = errNoSchema
		if c.highest(subject, show) == 0 {
			missing = noSubject(subject)
		}
		return slices.DeleteFunc(c.namesakes(subject), func(namesake string) bool { return c.highest(namesake, show) == 0 }), nil
	})
	if err != nil {
		return Version{}, err
	}
	for _, normalized := range slices.Compact([]bool{normalize, true}) {
		for i, subject := range subjects {
			v, err := a.lookUnder(ctx, subject, s, normalized, show)
			// In a namesake's context the references may be missing.
			notThere := err != nil && (CodeOf(err) == CodeSchemaNotFound || CodeOf(err) == CodeInvalidSchema && (i > 0 || normalized != normalize))
			if !notThere {
				return v, err
			}
		}
	}
	return Version{}, missing
}

func (a Access) lookUnder(ctx context.Context, subject string, s Schema, normalize bool, show Show) (Version, error) {
	wanted, err := a.prepare(ctx, subject, s, normalize)
	if err != nil {
		return Version{}, err
	}
	return peek(a.Registry, func(c *catalog) (Version, error) {
		if v, ok := c.match(subject, wanted, show); ok {
			return v, nil
		}
		if v, ok := c.match(subject, c.inherit(subject, wanted), show); ok {
			return v, nil
		}
		return Version{}, errNoSchema
	})
}
