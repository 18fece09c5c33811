package gateway

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/nativewire"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/format"
)

func (s *Server) openSchemas() (err error) {
	s.schemas, err = registry.Open(s.state, int64(s.config.Limits.SchemaMemory))
	if err != nil {
		return err
	}
	// They are still found by their ids and texts, so a full disk need not stop the start.
	if err := s.schemas.Upgrade(context.Background()); err != nil {
		s.logger.Warn("old schemas are not upgraded until the next start", "error", err)
	}
	return nil
}

var schemaOperations = map[registry.Action]kmsg.ACLOperation{
	registry.Read: kmsg.ACLOperationDescribe, registry.Write: kmsg.ACLOperationWrite,
	registry.Delete: kmsg.ACLOperationDelete, registry.Configure: kmsg.ACLOperationAlterConfigs,
}

// Schemas returns the schema registry as a user may use it. Kafka has no ACLs
// for subjects, so each follows those of the topic that it is named after, whatever
// its context.
func (s *Server) Schemas(rights *acl.Rights) registry.Access {
	return s.schemas.As(func(action registry.Action, subject string) bool {
		if subject == registry.Global {
			return rights.Cluster(schemaOperations[action])
		}
		topic, ok := strings.CutSuffix(subject, "-value")
		if !ok {
			topic = strings.TrimSuffix(subject, "-key")
		}
		return rights.Topic(schemaOperations[action], topic)
	})
}

// serveSchemas answers RegisterSchema and GetSchema. It blocks.
func (n *nativeClient) serveSchemas(rights *acl.Rights, req nativewire.Request) nativewire.Response {
	ctx, schemas := context.Background(), n.server.Schemas(rights)
	if req, ok := req.(*nativewire.RegisterSchema); ok {
		v, err := schemas.Register(ctx, registry.Registration{Subject: req.Subject, Schema: registry.Schema{Type: registry.Avro, Text: req.Schema}})
		if err != nil {
			return n.schemaRefusal("register", err)
		}
		return &nativewire.SchemaRegistered{ID: v.ID}
	}
	id := req.(*nativewire.GetSchema).ID
	v, err := schemas.ByID(ctx, id, registry.DefaultContext)
	if err == nil {
		v.Text, err = schemas.Text(ctx, v, format.Canonical)
	} else if registry.CodeOf(err) == registry.CodeSchemaNotFound {
		// These words are part of the native protocol.
		err = registry.Errorf(registry.CodeSchemaNotFound, "Schema ID %d not found", id)
	}
	if err != nil {
		return n.schemaRefusal("get", err)
	}
	return &nativewire.Schema{ID: id, Schema: v.Text}
}

func (n *nativeClient) schemaRefusal(verb string, err error) nativewire.Response {
	code := nativewire.CodeInvalidSchema
	switch registry.CodeOf(err) {
	case registry.CodeForbidden:
		return nativewire.Errorf(nativewire.CodeAuthorizationFailed, "%v", err)
	case registry.CodeStore:
		return nativewire.Errorf(nativewire.CodeUnavailable, "%v", err)
	case registry.CodeSchemaNotFound:
		code = nativewire.CodeSchemaNotFound
	case registry.CodeIncompatible:
		code = nativewire.CodeIncompatibleSchema
	case registry.CodeTooLarge:
		code = nativewire.CodeMessageTooLarge
	case registry.CodeNotPermitted:
		code = nativewire.CodePolicyViolation
	}
	if n.translated.Extended() {
		return nativewire.Errorf(code, "%v", err)
	}
	return &nativewire.Error{Message: "Failed to " + verb + " schema: " + err.Error()}
}
