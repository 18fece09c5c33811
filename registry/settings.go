package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/gateway/state"
)

// Mode says which changes a subject takes.
type Mode string

// The modes.
const (
	ReadWrite Mode = "READWRITE"
	ReadOnly  Mode = "READONLY"
	// ReadOnlyOverride, when it is the global mode, beats the modes of subjects.
	ReadOnlyOverride Mode = "READONLY_OVERRIDE"
	// Import takes ids and version numbers from the caller, and compares nothing.
	Import Mode = "IMPORT"
)

var modes = []Mode{ReadWrite, ReadOnly, ReadOnlyOverride, Import}

func (c *catalog) level(subject string) Level {
	return cmp.Or(c.levels[subject], c.levels[Global], DefaultLevel)
}

func (c *catalog) mode(subject string) Mode {
	if c.modes[Global] == ReadOnlyOverride {
		return ReadOnlyOverride
	}
	return cmp.Or(c.modes[subject], c.modes[Global], ReadWrite)
}

func (c *catalog) checkWritable(subject string) error {
	switch mode := c.mode(subject); {
	case mode != ReadOnly && mode != ReadOnlyOverride:
		return nil
	case subject == Global:
		return Errorf(CodeNotPermitted, "The registry is in %s mode", mode)
	default:
		return Errorf(CodeNotPermitted, "The subject %q is in %s mode", subject, mode)
	}
}

// checkScope is check for a subject or Global, whose settings anyone may read.
func (a Access) checkScope(action Action, subject string) error {
	if subject != Global {
		return a.check(action, subject)
	}
	if action != Read && !a.may(action, Global) {
		return Errorf(CodeForbidden, "Not authorized to %s the whole registry", action)
	}
	return nil
}

// Level returns the level of a subject, or the Global one. A subject without its
// own is an error unless inherit is set.
func (a Access) Level(ctx context.Context, subject string, inherit bool) (Level, error) {
	if err := a.checkScope(Read, subject); err != nil {
		return "", err
	}
	return view(ctx, a.Registry, func(c *catalog) (Level, error) {
		if subject != Global && !inherit && c.levels[subject] == "" {
			return "", Errorf(CodeLevelNotSet, "The subject %q has no compatibility level of its own", subject)
		}
		return c.level(subject), nil
	})
}

// Mode is like Level.
func (a Access) Mode(ctx context.Context, subject string, inherit bool) (Mode, error) {
	if err := a.checkScope(Read, subject); err != nil {
		return "", err
	}
	return view(ctx, a.Registry, func(c *catalog) (Mode, error) {
		if subject != Global && !inherit && c.modes[subject] == "" {
			return "", Errorf(CodeModeNotSet, "The subject %q has no mode of its own", subject)
		}
		return c.mode(subject), nil
	})
}

// SetLevel sets the level of a subject, which need not exist, or the Global one.
// It returns the level in capitals.
func (a Access) SetLevel(ctx context.Context, subject string, level Level) (Level, error) {
	if err := a.checkScope(Configure, subject); err != nil {
		return "", err
	}
	if level = Level(strings.ToUpper(string(level))); !slices.Contains(levels, level) {
		return "", Errorf(CodeInvalidLevel, "Invalid compatibility level %.40q: it must be one of %v", level, levels)
	}
	return update(ctx, a.Registry, func(c *catalog, tx *state.Txn) (Level, error) {
		return level, cmp.Or(c.checkWritable(subject), a.putSetting(c, tx, levelKey(subject), level))
	})
}

// putSetting needs room only for a subject's first, so a full registry can still be managed.
func (r *Registry) putSetting(c *catalog, tx *state.Txn, key string, value any) error {
	if size := put(tx, key, value); c.sizes[key] == 0 && key != levelKey(Global) && key != modeKey(Global) {
		return r.checkRoom(c, size)
	}
	return nil
}

// ResetLevel undoes SetLevel, and returns the level that applied.
func (a Access) ResetLevel(ctx context.Context, subject string) (Level, error) {
	if err := a.checkScope(Configure, subject); err != nil {
		return "", err
	}
	return update(ctx, a.Registry, func(c *catalog, tx *state.Txn) (Level, error) {
		if subject != Global && c.levels[subject] == "" {
			return "", noSubject(subject)
		}
		tx.Delete(levelKey(subject))
		return c.level(subject), c.checkWritable(subject)
	})
}

// SetMode is like SetLevel. Ids are shared by all subjects, so Import takes the
// right to configure Global. It also takes force, if there are live versions.
func (a Access) SetMode(ctx context.Context, subject string, mode Mode, force bool) (Mode, error) {
	if err := a.checkScope(Configure, subject); err != nil {
		return "", err
	}
	if mode = Mode(strings.ToUpper(string(mode))); !slices.Contains(modes, mode) {
		return "", Errorf(CodeInvalidMode, "Invalid mode %.40q: it must be one of %v", mode, modes)
	}
	if err := a.checkScope(Configure, Global); err != nil && mode == Import {
		return "", err
	}
	return update(ctx, a.Registry, func(c *catalog, tx *state.Txn) (Mode, error) {
		if mode == Import && !force && c.mode(subject) != Import {
			for at, b := range c.bindings {
				if !b.Deleted && (subject == Global || subject == at.subject) {
					return "", Errorf(CodeNotPermitted, "There are schemas already, whose ids an import may need; force=true sets IMPORT mode anyway")
				}
			}
		}
		return mode, a.putSetting(c, tx, modeKey(subject), mode)
	})
}

// ResetMode undoes SetMode, and returns the mode that was set.
func (a Access) ResetMode(ctx context.Context, subject string) (Mode, error) {
	if err := a.checkScope(Configure, subject); err != nil {
		return "", err
	}
	return update(ctx, a.Registry, func(c *catalog, tx *state.Txn) (Mode, error) {
		if subject != Global && c.modes[subject] == "" {
			return "", noSubject(subject)
		}
		tx.Delete(modeKey(subject))
		return cmp.Or(c.modes[subject], ReadWrite), nil
	})
}
