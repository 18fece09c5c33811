package statefile

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

// register adds the new versions. One that brings its id is imported, with its subject in IMPORT mode meanwhile.
func (s *schemaPlan) register(ctx context.Context) error {
	highest := s.highestIDs()
	for _, next := range s.added {
		if err := s.registerOne(ctx, next, highest[contextOf(next.Subject)]); err != nil {
			s.addf(next.line, "subject %q: %w", next.Subject, err)
			break
		}
	}
	return nil
}

// highestIDs returns, by context, the highest id that a new version brings.
func (s *schemaPlan) highestIDs() map[string]int32 {
	highest := map[string]int32{}
	for _, next := range s.added {
		highest[contextOf(next.Subject)] = max(highest[contextOf(next.Subject)], next.ID)
	}
	return highest
}

func (s *schemaPlan) registerOne(ctx context.Context, next *schema, highestID int32) error {
	sent := next.Document
	post := func() error {
		var stored rest.Document
		err := s.have.call(ctx, http.MethodPost, pathOf("/subjects", next.Subject)+"/versions", nil, sent, &stored)
		next.ID = stored.ID
		return err
	}
	if next.ID != 0 {
		return s.importing(ctx, next.Subject, highestID, post)
	}
	// The registry must not choose an id that a later entry brings.
	if highestID > 0 {
		if err := s.importing(ctx, next.Subject, highestID, func() error { return nil }); err != nil {
			return err
		}
	}
	sent.Version = 0 // The registry would state it in the metadata.
	return post()
}

// importing reserves ids, runs work with a subject in IMPORT mode, and then gives it back the
// mode that it had. If that was IMPORT, a run that was killed has left it behind.
func (s *schemaPlan) importing(ctx context.Context, subject string, highestID int32, work func() error) error {
	before, err := s.mode(ctx, subject, false)
	if err != nil {
		return err
	}
	path, mode := pathOf("/mode", subject), rest.ModeDocument{Mode: registry.Import, MaxID: highestID}
	if err := s.have.call(ctx, http.MethodPut, path, url.Values{"force": {"true"}}, mode, nil); err != nil {
		return fmt.Errorf("keep the schema's id: %w", err)
	}
	err = work()
	if before == registry.ReadWrite {
		return errors.Join(err, s.have.call(context.WithoutCancel(ctx), http.MethodPut, path, nil, rest.ModeDocument{Mode: before}, nil))
	}
	return errors.Join(err, s.have.call(context.WithoutCancel(ctx), http.MethodDelete, path, nil, nil, nil))
}
