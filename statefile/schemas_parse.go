package statefile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/rest"
)

// schema is a version that the registry has, or will have.
type schema struct {
	rest.Document
	// line is 0 for one that it has.
	line int

	// These are set by parse. digest covers all that it refers to.
	source *format.Source
	digest [sha256.Size]byte
	*parsedSchema
}

type parsedSchema struct {
	format.Schema
	canonical string
	// flaw is why only an import could add it.
	flaw error
}

// errNoReferent marks a reference that only a server could resolve.
var errNoReferent = errors.New("neither the file nor the server has")

func (s *schemaPlan) parse(next *schema) error {
	if next.parsedSchema != nil {
		return nil
	}
	next.source = &format.Source{Text: next.Document.Schema}
	identity := fmt.Appendf(nil, "%s %q", next.Type, next.source.Text)
	for _, ref := range next.References {
		referent := s.referent(next.Subject, ref)
		if referent == nil {
			return fmt.Errorf("its reference %q is to a version of %q that %w", ref.Name, ref.Subject, errNoReferent)
		}
		if referent.Type != next.Type {
			return fmt.Errorf("it is %s, and its reference %q is %s", next.Type, ref.Name, referent.Type)
		}
		if err := s.parse(referent); err != nil {
			return err
		}
		next.source.References = append(next.source.References, format.Reference{Name: ref.Name, Source: referent.source})
		identity = fmt.Appendf(identity, " %q %x", ref.Name, referent.digest)
	}
	next.digest = sha256.Sum256(identity)
	if kept, ok := s.file.parsed.Load(next.digest); ok {
		next.parsedSchema = kept.(*parsedSchema)
		return nil
	}
	var parsed parsedSchema
	var err error
	if parsed.Schema, parsed.flaw = next.Type.Parse(next.source, format.Strict); parsed.flaw != nil {
		if parsed.Schema, err = next.Type.Parse(next.source, format.Lenient); err != nil {
			return parsed.flaw
		}
	}
	if parsed.canonical, err = parsed.Text(format.Canonical); err != nil {
		return err
	}
	next.parsedSchema = &parsed
	s.file.parsed.Store(next.digest, &parsed)
	return nil
}

// isSame is for a next that has been parsed.
func isSame(next, old *schema) bool {
	return hasSameText(next, old) && jsonText(old.Metadata) == jsonText(next.Metadata) && jsonText(old.RuleSet) == jsonText(next.RuleSet)
}

func hasSameText(next, old *schema) bool {
	text := old.Document.Schema
	if old.line != 0 {
		text = old.canonical
	}
	sameText := text == next.canonical || text == next.Document.Schema
	return sameText && old.Type == next.Type && slices.Equal(old.References, next.References)
}
