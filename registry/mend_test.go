package registry_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/registry"
)

// holding opens a registry on a state that has just these entries.
func holding(t *testing.T, entries []state.Entry) (registry.Access, *state.Store) {
	s := must(state.Open(t.Context(), state.Options{Engine: newEngine(t)}))
	t.Cleanup(s.Close)
	err := s.Update(t.Context(), func(tx *state.Txn) error {
		for _, e := range entries {
			tx.Put(e.Key, e.Value)
		}
		return nil
	})
	return must(must(registry.Open(s, 1<<30)), err).As(nil), s
}

func named(name, fieldType string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":"f","type":%q}]}`, name, fieldType)
}

func newID(t *testing.T, a registry.Access, subject string) int32 {
	_, name := registry.SplitSubject(subject)
	return must(a.Register(t.Context(), under(subject, named(name, "int")))).ID
}

func TestCopiesOfOneBackupHandOutDifferentIDs(t *testing.T) {
	for name, inBackup := range map[string][]string{"empty": nil, "used": {"old", ":.known:old"}} {
		original, s := holding(t, nil)
		for _, subject := range inBackup {
			newID(t, original, subject)
		}
		backup := s.List("")
		copies := []registry.Access{original}
		for range 2 {
			restored, _ := holding(t, backup)
			must(0, restored.SkipIDs(t.Context()))
			copies = append(copies, restored)
		}
		for _, subject := range []string{"a", ":.known:a", ":.later:a"} {
			var ids []int32
			for _, a := range copies {
				ids = append(ids, newID(t, a, subject))
			}
			slices.Sort(ids)
			if ids[1]-ids[0] < 100_000 || ids[1] == ids[2] {
				t.Errorf("%s backup: for %s, the original and two copies went on with the ids %v", name, subject, ids)
			}
		}
	}
}

func TestIDsOutlastManySkips(t *testing.T) {
	a, _ := holding(t, nil)
	seen := []int32{0}
	for i := range 1300 {
		must(0, a.SkipIDs(t.Context()))
		id := newID(t, a, fmt.Sprint("s", i))
		if id <= 0 || slices.Contains(seen, id) || i < 700 && id < seen[i] {
			t.Fatalf("skip %d went from %d to %d", i, seen[i], id)
		}
		seen = append(seen, id)
	}
}

func TestASkipFindsRoomBelowTheHighestID(t *testing.T) {
	a, _ := holding(t, nil)
	must(a.SetMode(t.Context(), "top", registry.ModeChange{Mode: registry.Import}))
	top := under("top", `"int"`)
	top.ID = math.MaxInt32 - 5
	must(a.Register(t.Context(), top))
	must(0, a.SkipIDs(t.Context()))
	first := newID(t, a, "a")
	lost := must(a.Mend(t.Context()))
	if second := newID(t, a, "b"); first < 1<<28 || first > math.MaxInt32-1<<28 || second != first+1 || lost != nil {
		t.Errorf("got the ids %d and %d, and the losses %q", first, second, lost)
	}
}

// useEverything makes every kind of request, none of which may panic.
func useEverything(t *testing.T, a registry.Access, subjects ...string) {
	ctx := t.Context()
	must(a.All(ctx, registry.Listing{Show: registry.LiveAndDeleted}))
	for i, subject := range subjects {
		_, _ = a.Uses(ctx, int32(i+1), subject, registry.Live)
		_, _ = a.Decode(ctx, registry.Frame{ID: int32(i + 1), Payload: []byte{2}}, "")
		_, _ = a.ReferencedBy(ctx, subject, 1)
		_, _ = a.Lookup(ctx, subject, registry.Schema{Text: `"int"`}, false, registry.Live)
		_, _ = a.Check(ctx, subject, 1, registry.Schema{Text: `"int"`})
		_, _ = a.Register(ctx, under(subject, `"int"`, registry.Reference{Name: "x", Subject: subject, Version: 1}))
		_, _ = a.DeleteVersion(ctx, subject, registry.Latest, false)
		_, _ = a.DeleteSubject(ctx, subject, false)
		_, _ = a.DeleteSubject(ctx, subject, true)
	}
}

func TestMendAfterEveryPossibleLoss(t *testing.T) {
	ctx := t.Context()
	a, s := holding(t, nil)
	texts := []string{named("A", "int"), named("B", "A"), named("C", "B")}
	must(a.Register(ctx, under("a", texts[0])))
	must(a.Register(ctx, under("b", texts[1], registry.Reference{Name: "A", Subject: "a", Version: 1})))
	must(a.Register(ctx, under("c", texts[2], registry.Reference{Name: "B", Subject: "b", Version: 1})))
	must(a.Register(ctx, under("also-a", texts[0])))
	all := s.List("")
	for losses := range 1 << len(all) {
		var kept []state.Entry
		for i, e := range all {
			if losses>>i&1 == 0 {
				kept = append(kept, e)
			}
		}
		t.Run(fmt.Sprintf("%b", losses), func(t *testing.T) {
			unmended, _ := holding(t, kept)
			useEverything(t, unmended, "c", "b", "a", "also-a")

			a, s := holding(t, kept)
			resolvable := 0
			for resolvable < len(texts) && s.Get(fmt.Sprint("schema/id/", resolvable+1)) != nil {
				resolvable++
			}
			lost := must(a.Mend(ctx))
			mended := fmt.Sprint(s.List(""))
			if again := must(a.Mend(ctx)); again != nil || fmt.Sprint(s.List("")) != mended || losses == 0 && lost != nil {
				t.Errorf("it reported %q, and then %q", lost, again)
			}
			for i, text := range texts {
				decoded, err := a.Decode(ctx, registry.Frame{ID: int32(i + 1), Payload: []byte{2}}, "")
				if i < resolvable != (err == nil) || i >= resolvable && registry.CodeOf(err) != registry.CodeSchemaNotFound {
					t.Errorf("%s decodes to %s, %v, after %q", text, decoded.JSON, err, lost)
				}
			}
			for _, v := range must(a.All(ctx, registry.Listing{Show: registry.LiveAndDeleted})) {
				if v.Text != texts[v.ID-1] {
					t.Errorf("the subject %s has %s as schema %d", v.Subject, v.Text, v.ID)
				}
			}
			if id := newID(t, a, "fresh"); len(kept) > 0 && id <= 3 {
				t.Errorf("the id %d was handed out again", id)
			}
		})
	}
}

func TestMendRemovesAReferenceThatLeadsElsewhere(t *testing.T) {
	a, s := holding(t, nil)
	must(a.Register(t.Context(), under("a", named("A", "int"))))
	must(a.Register(t.Context(), under("b", named("B", "A"), registry.Reference{Name: "A", Subject: "a", Version: 1})))
	must(a.Register(t.Context(), under("other", named("A", "string"))))
	for name, id := range map[string]int{"another schema": 3, "itself": 2} {
		a, _ := holding(t, append(s.List(""), state.Entry{Key: "schema/version/1/a", Value: fmt.Appendf(nil, `{"id":%d}`, id)}))
		_, _ = a.Decode(t.Context(), registry.Frame{ID: 2, Payload: []byte{2}}, "")
		lost := must(a.Mend(t.Context()))
		if got := code(a.ByID(t.Context(), 2, "")); got != registry.CodeSchemaNotFound {
			t.Errorf("%s: got the code %d after %q", name, got, lost)
		}
	}
}
