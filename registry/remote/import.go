package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

// Report says what the source holds, and what of it the target does not.
type Report struct {
	Contexts int `json:"contexts"`
	Subjects int `json:"subjects"`
	Versions int `json:"versions"`
	// Deleted counts those of Versions that are soft-deleted.
	Deleted int `json:"deleted"`
	// Faults has a sentence for each version or setting that did not arrive as it is in the source.
	Faults []string `json:"faults"`
}

// Import copies every version, with its id, and all settings from one registry into a
// Sluice, and then verifies the copy. It only reads the source, removes nothing from
// the target, and can be repeated. The copy is whole if there is neither an error
// nor a fault.
func Import(ctx context.Context, source, target *sr.Client) (Report, error) {
	m := &move{source: api{source}, target: api{target}, stored: versions{}, report: Report{Faults: []string{}}}
	if err := m.readSource(ctx); err != nil {
		return m.report, fmt.Errorf("read the source: %w", err)
	}
	if err := m.write(ctx); err != nil {
		return m.report, fmt.Errorf("write to the target: %w", err)
	}
	if err := m.verifyTarget(ctx); err != nil {
		return m.report, fmt.Errorf("verify the target: %w", err)
	}
	if err := m.verifySource(ctx); err != nil {
		return m.report, fmt.Errorf("read the source again: %w", err)
	}
	return m.report, nil
}

// move is one run of Import.
type move struct {
	source, target api
	report         Report

	// These are the source's.
	contexts   []string
	versions   versions
	highestIDs map[string]int32
	settings   map[string]settings

	// stored holds what the target answered for each version that it took.
	stored versions
}

func (m *move) fault(format string, args ...any) {
	m.report.Faults = append(m.report.Faults, fmt.Sprintf(format, args...))
}

func (m *move) readSource(ctx context.Context) (err error) {
	if m.contexts, err = m.source.contexts(ctx); err != nil {
		return err
	}
	if m.versions, err = m.source.versions(ctx, m.contexts); err != nil {
		return err
	}
	if m.highestIDs, err = m.source.highestIDs(ctx, m.versions); err != nil {
		return err
	}
	subjects := map[string]bool{}
	for at, d := range m.versions {
		subjects[at.subject] = true
		if d.IsDeleted() {
			m.report.Deleted++
		}
	}
	m.report.Contexts, m.report.Subjects, m.report.Versions = len(m.contexts), len(subjects), len(m.versions)
	if m.settings, err = m.source.settings(ctx, m.contexts, m.versions); err != nil {
		return err
	}
	return m.source.checkComplete(ctx, m.versions, m.settings)
}

// write has each context in IMPORT mode meanwhile. Entering it reserves all of the
// source's ids, so one that is refused is never given to another schema.
func (m *move) write(ctx context.Context) (err error) {
	for _, context := range slices.Sorted(maps.Keys(m.highestIDs)) {
		leave, enterErr := m.enterImportMode(ctx, context)
		if enterErr != nil {
			return fmt.Errorf("put the context %q in IMPORT mode: %w", registry.ContextName(context), enterErr)
		}
		defer func() { err = errors.Join(err, leave()) }()
	}
	for _, at := range m.versions.referencesFirst() {
		if err := m.writeVersion(ctx, at); isRefusal(err) {
			m.fault("%v, with the id %d, was refused: %v", at, m.versions[at].ID, err)
		} else if err != nil {
			return fmt.Errorf("%v: %w", at, err)
		}
	}
	for _, scope := range slices.SortedFunc(maps.Keys(m.settings), widestFirst) {
		if err := m.writeSettings(ctx, scope); isRefusal(err) {
			m.fault("the settings of %q were refused: %v", scope, err)
		} else if err != nil {
			return fmt.Errorf("the settings of %q: %w", scope, err)
		}
	}
	return nil
}

// widestFirst puts a scope after those that it inherits from. Only then does the
// target tell whether the scope needs settings of its own.
func widestFirst(a, b string) int {
	depth := func(scope string) int {
		switch scope {
		case registry.FallbackContext:
			return 0
		case contextOf(scope):
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(depth(a), depth(b)), cmp.Compare(a, b))
}

// enterImportMode returns what undoes it. That also ends an IMPORT mode that it
// found, which a run that was killed leaves behind.
func (m *move) enterImportMode(ctx context.Context, scope string) (leave func() error, err error) {
	path := scoped("/mode", scope)
	var found rest.ModeDocument
	if err := m.target.get(ctx, path, url.Values{"defaultToGlobal": {"true"}}, &found); err != nil {
		return nil, err
	}
	if found.Mode != registry.ReadWrite && found.Mode != registry.Import {
		return nil, fmt.Errorf("it is in %.40s mode", found.Mode)
	}
	mode := rest.ModeDocument{Mode: registry.Import, MaxID: m.highestIDs[scope]}
	leave = func() error {
		if err := m.target.call(context.WithoutCancel(ctx), http.MethodDelete, path, nil, nil, nil); err != nil {
			return fmt.Errorf("the context %q is still in IMPORT mode: %w", registry.ContextName(scope), err)
		}
		return nil
	}
	return leave, m.target.call(ctx, http.MethodPut, path, url.Values{"force": {"true"}}, mode, nil)
}

func (m *move) writeVersion(ctx context.Context, at place) error {
	d := m.versions[at]
	d.Aliases = nil
	var stored rest.Document
	err := m.target.call(ctx, http.MethodPost, versionsPath(at.subject), nil, d, &stored)
	if err == nil {
		m.stored[at] = stored
	}
	return err
}

// writeSettings replaces the target's, of which a request changes only those that it names.
func (m *move) writeSettings(ctx context.Context, scope string) error {
	path := scoped("/config", scope)
	var old settings
	if err := m.target.get(ctx, path, nil, &old); err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	if reflect.DeepEqual(old, m.settings[scope]) {
		return nil
	}
	changes := settings{}
	for name := range old {
		changes[name] = nil
	}
	maps.Copy(changes, m.settings[scope])
	return m.target.call(ctx, http.MethodPut, path, nil, changes, nil)
}

// verifyTarget reads back each version that the target took, and asks for its id as a consumer would.
func (m *move) verifyTarget(ctx context.Context) error {
	listed, err := m.target.versions(ctx, m.contexts)
	if err != nil {
		return err
	}
	for _, at := range m.stored.places() {
		want := m.versions[at]
		got, err := m.target.byID(ctx, contextOf(at.subject), want.ID)
		switch {
		case err != nil && !isRefusal(err):
			return err
		case listed[at].ID != want.ID || listed[at].IsDeleted() != want.IsDeleted():
			m.fault("%v, with the id %d, is not listed in the target as it is in the source", at, want.ID)
		case got.Schema != m.stored[at].Schema || got.Type != cmp.Or(want.Type, registry.Avro):
			m.fault("the id %d does not give the schema of %v", want.ID, at)
		case want.GUID != "" && got.GUID != want.GUID:
			m.fault("%v has the GUID %.40s in the source, and %s in the target", at, want.GUID, got.GUID)
		}
	}
	return nil
}

// verifySource notices changes since the first reading, which may also have shifted its pages.
func (m *move) verifySource(ctx context.Context) error {
	contexts, err := m.source.contexts(ctx)
	if err != nil {
		return err
	}
	now, err := m.source.versions(ctx, contexts)
	if err != nil {
		return err
	}
	if !maps.EqualFunc(now, m.versions, func(a, b rest.Document) bool { return a.ID == b.ID && a.IsDeleted() == b.IsDeleted() }) {
		m.fault("the source changed meanwhile; put it in READONLY mode, and import again")
	}
	return nil
}
