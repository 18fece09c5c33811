package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/registry/format"
)

// candidate is a schema that a caller has sent, in the form in which it would be stored.
type candidate struct {
	Schema
	fingerprints
	closure *closure
	parsed  format.Schema
	// flaw is why it is fit only for an import, or to find a schema that was imported.
	flaw error
}

// prepare parses a schema that was sent for a subject. The caller has synced the catalog.
func (a Access) prepare(ctx context.Context, subject string, sent Schema, normalize bool) (*candidate, error) {
	s, err := tidy(sent)
	if err != nil {
		return nil, err
	}
	next := &candidate{Schema: s}
	var hasLegacy bool
	next.closure, err = peek(a.Registry, func(c *catalog) (*closure, error) {
		hasLegacy = len(c.byLegacyDigest) > 0
		if err := a.pin(c, contextOf(subject), s.References); err != nil {
			return nil, err
		}
		return c.closure(contextOf(subject), s)
	})
	if err != nil {
		return nil, err
	}
	return parsing(ctx, a.Registry, func() (*candidate, error) {
		if err := a.parses.parse(next, normalize); err != nil {
			return nil, err
		}
		if hasLegacy {
			next.LegacyDigest = legacyDigest(next.Schema, next.parsed)
		}
		return next, nil
	})
}

// tidy checks what can be checked without parsing. Its result shares no references with s.
func tidy(s Schema) (_ Schema, err error) {
	s.Type = Type(strings.ToUpper(string(cmp.Or(s.Type, Avro))))
	s.Text = strings.TrimPrefix(s.Text, "\ufeff")
	s.References = slices.Clone(s.References)
	switch {
	case len(s.Text) > MaxSchemaBytes:
		return s, Errorf(CodeTooLarge, "The schema has %d bytes, and the limit is %d", len(s.Text), MaxSchemaBytes)
	case len(s.References) > MaxReferences:
		return s, Errorf(CodeTooLarge, "The schema has %d references, and the limit is %d", len(s.References), MaxReferences)
	case len(encode(s.Metadata))+len(encode(s.RuleSet)) > MaxMetadataBytes:
		return s, Errorf(CodeTooLarge, "The schema's metadata and rules have more than %d bytes", MaxMetadataBytes)
	case strings.TrimSpace(s.Text) == "":
		return s, Errorf(CodeInvalidSchema, "Invalid schema: it is empty")
	case !utf8.ValidString(s.Text) || strings.ContainsFunc(s.Text, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\f\r", r) }):
		return s, Errorf(CodeInvalidSchema, "Invalid schema: it has a control character, or is not UTF-8")
	}
	s.RuleSet, err = s.RuleSet.Checked()
	return s, err
}

// pin checks references, and replaces Latest by a number.
func (a Access) pin(c *catalog, context string, references []Reference) error {
	for i, ref := range references {
		if ref.Name == "" || len(ref.Name) > format.MaxNameBytes {
			return Errorf(CodeInvalidSchema, "Invalid schema: each reference needs a name of 1 to %d bytes, unlike %.100q", format.MaxNameBytes, ref.Name)
		}
		if ref.Subject == "" {
			return Errorf(CodeInvalidSchema, "Invalid schema: its reference %q names no subject", ref.Name)
		}
		at := ref.place(context)
		if _, err := a.check(c, Read, at.subject); err != nil {
			return err
		}
		if at.number == Latest {
			at.number = cmp.Or(c.highest(at.subject, Live), c.highest(at.subject, OnlyDeleted))
		}
		if c.schemaAt(at) == nil {
			return badReference(ref, "which does not exist")
		}
		references[i].Version = at.number
	}
	return nil
}

func (next *candidate) parseAndCanonicalize(normalize bool) error {
	if err := next.parse(); err != nil {
		return err
	}
	return next.canonicalize(normalize)
}

func (next *candidate) parse() (err error) {
	next.parsed, next.flaw = next.closure.parse(format.Strict)
	if next.flaw != nil {
		next.parsed, err = next.closure.parse(format.Lenient)
		return err
	}
	byName := map[string]Reference{}
	for _, ref := range next.References {
		if other, taken := byName[ref.Name]; taken && other != ref {
			next.flaw = Errorf(CodeInvalidSchema, "Invalid schema: two different references have the name %q", ref.Name)
		}
		byName[ref.Name] = ref
	}
	return nil
}

func (next *candidate) canonicalize(normalize bool) (err error) {
	form := format.Canonical
	if normalize {
		form = format.Normalized
		slices.SortFunc(next.References, func(a, b Reference) int {
			return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version))
		})
		next.References = slices.Compact(next.References)
	}
	if next.Text, err = next.parsed.Text(form); err != nil {
		return next.Type.invalid(err)
	}
	next.fingerprints = identify(next.Schema, next.parsed)
	return nil
}

// checkFlaw lets a flawed schema through only where the subject's latest version
// is flawed too, so that the users of an imported schema can go on changing it.
func (r *Registry) checkFlaw(ctx context.Context, subject string, next *candidate) error {
	if next.flaw == nil {
		return nil
	}
	var importing bool
	latest, _ := peek(r, func(c *catalog) (*stored, error) {
		importing = c.mode(subject) == Import
		return c.latest(subject), nil
	})
	if importing {
		return nil
	}
	if latest == nil {
		return next.flaw
	}
	_, err := parsing(ctx, r, func() (format.Schema, error) { return r.parseStored(latest, format.Strict) })
	if err == nil {
		return next.flaw
	}
	return ctx.Err()
}

// inherit returns next with the metadata and rules that it would be registered
// with: its own or else the latest version's, between the defaults and the overrides.
func (c *catalog) inherit(subject string, next *candidate) *candidate {
	heir := *next
	if latest := c.latest(subject); latest != nil {
		heir.Metadata = cmp.Or(next.Metadata, latest.Metadata)
		heir.RuleSet = cmp.Or(next.RuleSet, latest.RuleSet)
	}
	config := c.config(subject)
	heir.Metadata = config.DefaultMetadata.overlaidBy(heir.Metadata).overlaidBy(config.OverrideMetadata)
	heir.RuleSet = config.DefaultRuleSet.overlaidBy(heir.RuleSet).overlaidBy(config.OverrideRuleSet)
	return &heir
}
