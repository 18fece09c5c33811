package registry

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/registry/format"
)

// PastParses spares a server that starts over from parsing its state file's schemas each
// time. It takes schemas until Freeze, which bounds it. The zero value is ready for use.
type PastParses struct {
	frozen atomic.Bool
	// byInput has a parse for each result of parseInput.
	byInput sync.Map
}

// parse is what parsing and canonicalizing give a candidate.
type parse struct {
	text       string
	references []Reference
	fingerprints
	parsed format.Schema
	flaw   error
}

// KeepParses has the registries of all tenants use and add to past. It comes before any change.
func (r *Registry) KeepParses(past *PastParses) { r.parses = past }

// Freeze keeps further schemas out.
func (p *PastParses) Freeze() { p.frozen.Store(true) }

// parse parses and canonicalizes next, or recalls how that ended. p may be nil.
func (p *PastParses) parse(next *candidate, normalize bool) error {
	if p == nil {
		return next.parseAndCanonicalize(normalize)
	}
	input := next.parseInput(normalize)
	if found, ok := p.byInput.Load(input); ok {
		past := found.(parse)
		next.Text, next.References, next.fingerprints = past.text, slices.Clone(past.references), past.fingerprints
		next.parsed, next.flaw = past.parsed, past.flaw
		return nil
	}
	err := next.parseAndCanonicalize(normalize)
	if err == nil && !p.frozen.Load() {
		p.byInput.Store(input, parse{next.Text, slices.Clone(next.References), next.fingerprints, next.parsed, next.flaw})
	}
	return err
}

// parseInput is a hash of all that a parse depends on.
func (next *candidate) parseInput(normalize bool) string {
	var referents []string
	for at, s := range next.closure.referents {
		referents = append(referents, fmt.Sprintf("%q %d %s\n", at.subject, at.number, hash(describe(s.Type, s.References), []byte(s.Text))))
	}
	slices.Sort(referents)
	return hash(fmt.Appendln(nil, normalize, len(referents)), []byte(strings.Join(referents, "")), describe(next.Type, next.References), []byte(next.Text))
}
