package registry

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/gateway/state"
)

// The limits on a request. Package format has those on a schema's structure.
const (
	MaxSchemaBytes  = 1 << 20
	MaxSubjectBytes = 512
	// MaxReferences and MaxClosureBytes are for all that a schema refers to,
	// directly or not.
	MaxReferences   = 1000
	MaxClosureBytes = 4 << 20
)

// Latest stands for a subject's highest version.
const Latest = -1

// Schema is a text and what it refers to.
type Schema struct {
	Type       Type        `json:"type"`
	Text       string      `json:"text"`
	References []Reference `json:"references,omitempty"`
}

// Reference gives a version of a subject the name that a schema's text uses: an
// Avro type's, a Protobuf import's or a JSON $ref's.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// Version is a schema under a subject. Its References are not to be modified.
type Version struct {
	Subject string
	Number  int32
	ID      int32
	Deleted bool
	Schema
}

// Registry is the schemas of one gateway, or of all that share its cluster.
type Registry struct {
	state *state.Store
	// maxBytes bounds catalog.bytes.
	maxBytes int64
	// parsers holds a token for each request that is parsing or comparing.
	parsers  chan struct{}
	decoders decoders

	mu      sync.RWMutex
	catalog catalog
}

// Open loads the registry from s. It refuses to grow past about maxBytes.
func Open(s *state.Store, maxBytes int64) (*Registry, error) {
	r := &Registry{state: s, maxBytes: maxBytes, parsers: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4)), catalog: newCatalog()}
	return r, s.Watch(keyPrefix, func(changes []state.Entry) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.catalog.apply(changes)
	})
}

// Action is what a caller may or may not do to a subject.
type Action string

// The actions.
const (
	Read      Action = "read"
	Write     Action = "write to"
	Delete    Action = "delete from"
	Configure Action = "configure"
)

// Global stands for the whole registry where a subject is expected.
const Global = ""

// Rights says whether a caller may do something. Only Configure and Read are asked of Global.
type Rights func(action Action, subject string) bool

// Access is the registry as one caller may use it. Its methods may be called
// concurrently, and their errors have a Code.
type Access struct {
	*Registry
	may Rights
}

// As returns the registry for a caller. Nil rights allow everything.
func (r *Registry) As(rights Rights) Access {
	if rights == nil {
		rights = func(Action, string) bool { return true }
	}
	return Access{r, rights}
}

// check refuses a subject that cannot exist, or an action that is not allowed on it.
func (a Access) check(action Action, subject string) error {
	switch {
	case subject == "" || len(subject) > MaxSubjectBytes || !utf8.ValidString(subject) || strings.ContainsFunc(subject, unicode.IsControl):
		return Errorf(CodeInvalidSubject, "The subject %.100q is invalid: it needs 1 to %d bytes of UTF-8, without control characters", subject, MaxSubjectBytes)
	case strings.HasPrefix(subject, ":.") || subject == "." || subject == "..":
		return Errorf(CodeInvalidSubject, "The subject %q is invalid: it names a context, and this registry has only the default one", subject)
	case !a.may(action, subject):
		return Errorf(CodeForbidden, "Not authorized to %s the subject %q", action, subject)
	}
	return nil
}

// peek runs look on the catalog as this gateway has it.
func peek[T any](r *Registry, look func(*catalog) (T, error)) (T, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return look(&r.catalog)
}

// view runs look once the catalog has every change that any gateway has finished.
func view[T any](ctx context.Context, r *Registry, look func(*catalog) (T, error)) (none T, err error) {
	if err := r.state.Sync(ctx); err != nil {
		return none, err
	}
	return peek(r, look)
}

// update makes the changes that decide asks for. decide may be called again.
func update[T any](ctx context.Context, r *Registry, decide func(*catalog, *state.Txn) (T, error)) (result T, err error) {
	// A write that was cut short would leave its transaction open. The state has its own time limit.
	err = r.state.Update(context.WithoutCancel(ctx), func(tx *state.Txn) (err error) {
		result, err = peek(r, func(c *catalog) (T, error) { return decide(c, tx) })
		return err
	})
	return result, err
}

// parsing runs a job that uses a parser. Only a few run at once, which bounds
// their memory, and a parser's panic fails only its request.
func parsing[T any](ctx context.Context, r *Registry, job func() (T, error)) (result T, err error) {
	select {
	case r.parsers <- struct{}{}:
	case <-ctx.Done():
		return result, ctx.Err()
	}
	defer func() {
		<-r.parsers
		if v := recover(); v != nil {
			err = Errorf(CodeInvalidSchema, "The schema could not be processed: %v", v)
		}
	}()
	return job()
}
