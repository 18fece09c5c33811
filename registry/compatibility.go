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

// rivals returns the versions that a new one is compared with, newest first.
func (l Level) rivals(c *catalog, subject string) []Version {
	if strings.HasSuffix(string(l), "_TRANSITIVE") {
		all := c.versions(subject, Live)
		slices.Reverse(all)
		return all
	}
	if latest, err := c.find(subject, Latest, Live); err == nil {
		return []Version{latest}
	}
	return nil
}

// duty is a comparison that a new schema must pass.
type duty struct {
	old    *stored
	number int32
	level  Level
}

func (c *catalog) duties(subject string, rivals []Version) (duties []duty) {
	if level := c.level(subject); level != "NONE" {
		for _, v := range rivals {
			duties = append(duties, duty{c.schemas[v.ID], v.Number, level})
		}
	}
	return duties
}

// compare returns a reason for each duty that next fails, up to a limit.
func (r *Registry) compare(ctx context.Context, next *candidate, duties []duty, limit int) (reasons []string, err error) {
	for _, d := range duties {
		reason, err := parsing(ctx, r, func() (string, error) { return r.reason(next, d) })
		if err != nil {
			return nil, err
		}
		if reason != "" {
			if reasons = append(reasons, fmt.Sprintf("%.*s (%s)", maxMessage/2, reason, d.level)); len(reasons) == limit {
				break
			}
		}
	}
	return reasons, nil
}

func (r *Registry) reason(next *candidate, d duty) (string, error) {
	if d.old.Digest == next.Digest {
		return "", nil
	}
	if d.old.Type != next.Type {
		return fmt.Sprintf("it is %s, and version %d is %s", next.Type, d.number, d.old.Type), nil
	}
	cl, err := r.closureOf(d.old.Schema)
	var old format.Schema
	if err == nil {
		old, err = cl.parse()
	}
	if err != nil {
		return "", err
	}
	if d.level.backward() {
		if err := next.parsed.Reads(old); err != nil {
			return fmt.Sprintf("it cannot read what version %d wrote: %v", d.number, err), nil
		}
	}
	if d.level.forward() {
		if err := old.Reads(next.parsed); err != nil {
			return fmt.Sprintf("version %d cannot read what it writes: %v", d.number, err), nil
		}
	}
	return "", nil
}

// AsRegistering makes Check compare with the versions that Register would.
const AsRegistering = 0

const maxReasons = 20

// Check returns why a schema is incompatible with a version, at the subject's
// level. It returns nothing if it is compatible, or if the subject is new.
func (a Access) Check(ctx context.Context, subject string, number int32, s Schema) (reasons []string, err error) {
	if err := a.check(Read, subject); err != nil {
		return nil, err
	}
	next, err := a.prepare(ctx, s, Live)
	if err != nil {
		return nil, err
	}
	duties, err := peek(a.Registry, func(c *catalog) ([]duty, error) {
		if number == AsRegistering {
			return c.duties(subject, c.level(subject).rivals(c, subject)), nil
		}
		v, err := c.find(subject, number, Live)
		if err == nil {
			return c.duties(subject, []Version{v}), nil
		}
		if number == Latest {
			return nil, nil
		}
		return nil, Errorf(CodeVersionNotFound, "Version %d not found.", number)
	})
	if err != nil {
		return nil, err
	}
	return a.compare(ctx, next, duties, maxReasons)
}
