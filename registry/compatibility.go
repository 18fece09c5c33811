package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// Level says which versions a new one must be able to read, or be read by.
type Level string

// DefaultLevel applies where no other is set.
const DefaultLevel Level = "BACKWARD"

var levels = []Level{"NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"}

func (l Level) backward() bool { return l != "NONE" && !strings.HasPrefix(string(l), "FORWARD") }
func (l Level) forward() bool  { return l != "NONE" && !strings.HasPrefix(string(l), "BACKWARD") }

// Transitive reports whether a new version is compared with all others, and not only the latest.
func (l Level) Transitive() bool { return strings.HasSuffix(string(l), "_TRANSITIVE") }

// duty is a comparison that a new schema must pass.
type duty struct {
	old    *stored
	number int32
	level  Level
}

// duties picks, newest first, those of the versions that next is compared with:
// the latest of its compatibility group, or at a transitive level all of that group.
func (c *catalog) duties(subject string, next *candidate, versions []Version) (duties []duty) {
	config := c.config(subject)
	if config.Level == "NONE" {
		return nil
	}
	group, inGroup := next.Metadata.property(config.Group)
	for _, v := range slices.Backward(versions) {
		oldGroup, oldInGroup := v.Metadata.property(config.Group)
		if config.Group != "" && (oldGroup != group || oldInGroup != inGroup) {
			continue
		}
		duties = append(duties, duty{c.schemaAt(v.place()), v.Number, config.Level})
		if !config.Level.Transitive() {
			break
		}
	}
	return duties
}

// reservedFieldReasons is the check that Config.ValidateFields asks for.
func (c *catalog) reservedFieldReasons(subject string, next *candidate) (reasons []string) {
	if !c.config(subject).validatesFields() {
		return nil
	}
	reserved := reservedFields(next.Metadata)
	for _, name := range keysOf(reserved) {
		if next.parsed.HasField(name) {
			reasons = append(reasons, fmt.Sprintf("it has the field %.200q, which %s reserves", name, reservedProperty))
		}
	}
	if latest := c.latest(subject); latest != nil {
		for _, name := range keysOf(reservedFields(latest.Metadata)) {
			if !reserved[name] {
				reasons = append(reasons, fmt.Sprintf("it drops the field %.200q from %s", name, reservedProperty))
			}
		}
	}
	return reasons[:min(len(reasons), maxReasons)]
}

func reservedFields(m *Metadata) map[string]bool {
	list, _ := m.property(reservedProperty)
	names := map[string]bool{}
	for name := range strings.SplitSeq(list, ",") {
		names[strings.TrimSpace(name)] = true
	}
	delete(names, "")
	return names
}

// compare returns a reason for each duty that next fails, up to a limit.
func (r *Registry) compare(ctx context.Context, next *candidate, duties []duty, limit int) (reasons []string, err error) {
	for _, d := range duties {
		reason, err := parsing(ctx, r, func() (string, error) { return r.reason(next, d) })
		if err != nil {
			return nil, err
		}
		if reason != "" {
			reasons = append(reasons, fmt.Sprintf("%.*s (%s)", maxMessage/2, reason, d.level))
		}
		if len(reasons) == limit {
			break
		}
	}
	return reasons, nil
}

func (r *Registry) reason(next *candidate, d duty) (string, error) {
	if d.old.Identity == next.Identity {
		return "", nil
	}
	if d.old.Type != next.Type {
		return fmt.Sprintf("it is %s, and version %d is %s", next.Type, d.number, d.old.Type), nil
	}
	old, err := r.parseStored(d.old, format.Lenient)
	if err != nil {
		return "", err
	}
	return d.level.Conflict(next.parsed, old, d.number), nil
}

// Conflict says why a schema cannot follow old, a version in the same language, or returns "".
func (l Level) Conflict(next, old format.Schema, number int32) string {
	if l.backward() {
		if err := next.Reads(old); err != nil {
			return fmt.Sprintf("it cannot read what version %d wrote: %v", number, err)
		}
	}
	if l.forward() {
		if err := old.Reads(next); err != nil {
			return fmt.Sprintf("version %d cannot read what it writes: %v", number, err)
		}
	}
	return ""
}

// AsRegistering makes Check compare with the versions that Register would.
const AsRegistering = 0

const maxReasons = 20

// Check returns why a schema is incompatible with a version, at the subject's
// level. It returns nothing if it is compatible, or if the subject is new.
func (a Access) Check(ctx context.Context, subject string, number int32, s Schema) (reasons []string, err error) {
	subject, err = view(ctx, a.Registry, func(c *catalog) (string, error) { return a.resolve(c, Read, subject) })
	if err != nil {
		return nil, err
	}
	next, err := a.prepare(ctx, subject, s, false)
	if err != nil {
		return nil, err
	}
	if err := a.checkFlaw(ctx, subject, next); err != nil {
		return nil, err
	}
	duties, err := peek(a.Registry, func(c *catalog) ([]duty, error) {
		versions, err := c.toCheck(subject, number)
		if err != nil {
			return nil, err
		}
		heir := c.inherit(subject, next)
		reasons = c.reservedFieldReasons(subject, heir)
		return c.duties(subject, heir, versions), c.checkReferencesAreLive(subject, next)
	})
	if err != nil {
		return nil, err
	}
	more, err := a.compare(ctx, next, duties, maxReasons)
	return append(reasons, more...), err
}

func (c *catalog) toCheck(subject string, number int32) ([]Version, error) {
	if number == AsRegistering {
		return c.versions(subject, Live), nil
	}
	v, err := c.find(subject, number, Live)
	switch {
	case err == nil:
		return []Version{v}, nil
	case number == Latest:
		return nil, nil
	}
	return nil, Errorf(CodeVersionNotFound, "Version %d not found.", number)
}
