package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/inprocess"
	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
	"github.com/sluice/sluice/statefile"
)

// readStateFile returns nil if the configuration names none.
func readStateFile(cfg *config.Config) (*statefile.File, error) {
	if cfg.Apply == "" {
		return nil, nil
	}
	file, err := statefile.Read(cfg.Apply)
	if err != nil {
		return nil, err
	}
	if !cfg.Logins() && !cfg.AllowAnonymous { // The server would store the users, and then refuse to start again.
		return file, file.RefuseUsers()
	}
	return file, nil
}

// checkStateFile goes further than a start needs to, since that has a server to ask.
func checkStateFile(cfg *config.Config) error {
	file, err := readStateFile(cfg)
	if file == nil || err != nil {
		return err
	}
	return file.Check(describeServer(cfg))
}

func describeServer(cfg *config.Config) tenancy.Server {
	return tenancy.Server{Logins: cfg.Logins(), Embedded: len(cfg.Upstream) == 0}
}

// applyFile makes the server match its state file, if it has one. It goes through the
// filters as the superuser, and needs no listener.
func (s *service) applyFile(ctx context.Context) error {
	if s.server.stateFile == nil || s.recovering { // A simulated crash is to change nothing but what it loses.
		return nil
	}
	name := acl.Anonymous
	if s.config.Logins() {
		name = auth.Admin
	}
	client := &filter.Client{Peer: engine.Peer{Advertised: inprocess.Address}}
	client.SetPrincipal(s.backend.PrincipalOf(acl.Identity{User: name}, filter.NoProof, netip.Addr{}, time.Time{}))
	chain := s.backend.Filters
	api := rest.Handler(rest.Server{Open: func(*http.Request) registry.Access { return chain.Schemas(client) }})
	schemas, err := sr.NewClient(sr.HTTPClient(&http.Client{Transport: handlerTransport{rest.JSONErrors(api)}}))
	if err != nil {
		return err
	}
	open := func() engine.Session { return chain.Open(client) }
	versions := chain.Versions()
	if s.config.Ephemeral { // Later versions answer with each topic's configs, which would only slow a reset.
		versions = versions.With(map[kmsg.Key]kafkawire.Range{kmsg.CreateTopics: {Min: 4, Max: 4}})
	}
	return inprocess.WithClient(ctx, s.logger, versions, open, func(kafka *kgo.Client) error {
		return s.applyThrough(ctx, statefile.Server{Kafka: kafka, Registry: schemas})
	})
}

// applyPatience is how long the other gateways wait for one that has died while it applied its file.
const applyPatience = 15 * time.Second

func (s *service) applyThrough(ctx context.Context, server statefile.Server) error {
	plan, err := s.server.stateFile.Plan(ctx, server, statefile.Options{})
	// Gateways that start together take turns. What one saw of another's unfinished work, even as an error, does not count.
	if len(s.config.Upstream) > 0 && (err != nil || len(plan.Changes) > 0) {
		unlock, lockErr := s.state.Lock(ctx, "apply", applyPatience)
		if lockErr == nil {
			defer unlock()
		} else { // A cluster without transactions can still have topics and seeds.
			s.logger.Warn("applying the state file without waiting for other gateways", "error", lockErr)
		}
		plan, err = s.server.stateFile.Plan(ctx, server, statefile.Options{})
	}
	if err != nil {
		return err
	}
	if err := plan.Apply(ctx); err != nil {
		return fmt.Errorf("%s was applied only in part: %w", s.config.Apply, err)
	}
	for _, change := range plan.Changes {
		s.logger.Debug("applied", "change", change.String())
	}
	s.logger.Info("applied the state file", "file", s.config.Apply, "changes", len(plan.Changes))
	return nil
}

// handlerTransport answers an HTTP client without a socket.
type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	served := r.Clone(r.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, served)
	return answer.Result(), nil
}
