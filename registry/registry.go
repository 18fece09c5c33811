package registry

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/internal/limit"
)

// The limits on a request. Package format has those on a schema's structure.
const (
	MaxSchemaBytes  = 1 << 20
	MaxSubjectBytes = 512
	// MaxReferences and MaxClosureBytes are for all that a schema refers to,
	// directly or not.
	MaxReferences   = 1000
	MaxClosureBytes = 4 << 20
	// MaxMetadataBytes is for a schema's metadata and rules together, and for a Config.
	MaxMetadataBytes = 256 << 10
	// maxStoredBytes is for a schema's entry in the state.
	maxStoredBytes = 3 << 20
)

// Latest stands for a subject's highest version.
const Latest = -1

// Schema is a text, what it refers to, and what its clients are told with it.
type Schema struct {
	Type       Type        `json:"type"`
	Text       string      `json:"text"`
	References []Reference `json:"references,omitempty"`
	Metadata   *Metadata   `json:"metadata,omitempty"`
	RuleSet    *RuleSet    `json:"ruleSet,omitempty"`
}

// Reference gives a version of a subject the name that a schema's text uses: an
// Avro type's, a Protobuf import's or a JSON $ref's. A subject without a context is
// in that of the schema.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// Version is a schema under a subject. What its Schema points to is not to be modified.
type Version struct {
	// Subject starts with Context.
	Context, Subject string
	Number           int32
	ID               int32
	GUID             string
	Deleted          bool
	// Time is when it was registered, in Unix milliseconds, or 0 if that is not known.
	Time int64
	Schema
}

// Registry is the schemas of one tenant, or of the users outside all tenants. The
// gateways that share a cluster have the same ones.
type Registry struct {
	*shared
	// tenant is "" for the outside.
	tenant string

	mu      sync.RWMutex
	catalog catalog
}

// shared is what the registries of one gateway have in common.
type shared struct {
	// Limit bounds bytes.
	Limit *limit.Limit
	// bytes is the sum of the catalogs' bytes.
	bytes   atomic.Int64
	holders holders
	// checkVersions may be nil.
	checkVersions func(owner limit.Holder, versions int64) error
	// past is nil unless KeepIDs was called. followsOthers says that it had ids by then.
	past          *PastIDs
	followsOthers bool
	// parses is nil unless KeepParses was called.
	parses *PastParses

	state *state.Store
	// parsers holds a token for each request that is parsing or comparing.
	parsers  chan struct{}
	decoders decoders
	checkers checkers
	outside  *Registry

	tenantsMu sync.Mutex
	tenants   map[string]*Registry
}

// Open loads the registries from s, and returns the outside's. Together they refuse
// to grow past about maxBytes.
func Open(s *state.Store, maxBytes int64) (*Registry, error) {
	r := &Registry{catalog: newCatalog()}
	r.shared = &shared{state: s, parsers: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4)), outside: r, tenants: map[string]*Registry{}}
	r.Limit = limit.New("limits.schema_memory", maxBytes, r.bytes.Load)
	r.holders.byKey = map[string]holding{}
	if err := s.Watch(holderKeys, r.holders.apply); err != nil {
		return r, err
	}
	if err := s.Watch(keyPrefix, r.apply); err != nil {
		return r, err
	}
	return r, s.Watch(tenantKeys, r.applyToTenants)
}

func (r *Registry) apply(changes []state.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.catalog.bytes
	err := r.catalog.apply(changes)
	r.bytes.Add(r.catalog.bytes - before)
	return err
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

// Global stands for the whole registry where rights are concerned, and for the
// default context where settings are.
const Global = ""

// Rights says whether a caller may do something to the subjects of a name, in all
// contexts. Only Configure and Read are asked of Global.
type Rights func(action Action, name string) bool

// TopicOf returns the topic whose ACLs hold for the subjects of a name.
func TopicOf(name string) string {
	if topic, ok := strings.CutSuffix(name, "-value"); ok {
		return topic
	}
	return strings.TrimSuffix(name, "-key")
}

// Access is the registry as one caller may use it. Its methods may be called
// concurrently, and their errors have a Code.
type Access struct {
	*Registry
	rights Rights
	holder limit.Holder
	// tenants is set for an outsider in the outside's registry, and prefix for one in a tenant's.
	tenants Tenants
	prefix  string
	observe func(Change)
}

// As returns the registry for a caller. Nil rights allow everything.
func (r *Registry) As(rights Rights) Access {
	if rights == nil {
		rights = func(Action, string) bool { return true }
	}
	return Access{Registry: r, rights: rights}
}

func (a Access) may(action Action, subject string) bool { return a.rights(action, nameOf(subject)) }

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
func update[T any](ctx context.Context, a Access, decide func(*catalog, txn) (T, error)) (result T, err error) {
	// A write that was cut short would leave its transaction open, so a caller that leaves
	// does not end it. Its deadline does, since it needs the time that remains to answer.
	lasting := context.WithoutCancel(ctx)
	if deadline, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		lasting, cancel = context.WithDeadline(lasting, deadline)
		defer cancel()
	}
	err = a.state.Update(lasting, func(tx *state.Txn) (err error) {
		result, err = peek(a.Registry, func(c *catalog) (T, error) { return decide(c, txn{tx, keysOfTenant(a.tenant), a.holder}) })
		return err
	})
	return result, err
}

// change is update without a result.
func change(ctx context.Context, a Access, decide func(*catalog, txn) error) error {
	_, err := update(ctx, a, func(c *catalog, tx txn) (struct{}, error) { return struct{}{}, decide(c, tx) })
	return err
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
			err = Errorf(CodeInvalidSchema, "Invalid schema: it could not be processed: %v", v)
		}
	}()
	return job()
}
