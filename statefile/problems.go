package statefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// maxProblems bounds those that are shown, since one mistake may be repeated on every line.
const maxProblems = 20

// problems collects what is wrong with a file, so that all of it can be mended at once.
type problems struct {
	file  string
	found []problem
}

type problem struct {
	// line is 0 for a problem with something that the file does not name.
	line int
	err  error
}

func (p *problems) addf(line int, format string, args ...any) {
	p.found = append(p.found, problem{line, fmt.Errorf(format, args...)})
}

// err returns nil if there are none.
func (p *problems) err() error {
	slices.SortStableFunc(p.found, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var shown []error
	for _, found := range p.found[:min(len(p.found), maxProblems)] {
		if found.line == 0 {
			shown = append(shown, found.err)
		} else {
			shown = append(shown, fmt.Errorf("%s, line %d: %w", p.file, found.line, found.err))
		}
	}
	if len(p.found) > maxProblems {
		shown = append(shown, fmt.Errorf("and %d more problems", len(p.found)-maxProblems))
	}
	return errors.Join(shown...)
}
