package translate

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/nativewire"
)

// timeoutMillis is given to the requests that let a cluster wait for replicas.
const timeoutMillis = 20_000

// The first versions that name a topic by its id.
var (
	fetchByID  = api.FirstVersionByID(kmsg.Fetch)
	commitByID = api.FirstVersionByID(kmsg.OffsetCommit)
)

// caller makes Kafka requests on one engine session, and gives their errors in
// native terms.
type caller struct {
	t      *Translator
	ctx    context.Context
	client *engine.Client
	held   fetchMemory
}

// newCaller uses session or, if that is nil, a session on the unguarded engine. It
// does not retry all that is retriable: a native client is told of a timeout or an
// unknown topic, and decides for itself.
func (t *Translator) newCaller(ctx context.Context, session engine.Session, clientID string) caller {
	return caller{t: t, ctx: ctx, client: &engine.Client{
		Engine: t.options.Engine, Session: session, ID: clientID, Retries: engine.NotReady, RetryFor: t.options.RetryFor,
	}}
}

// Err returns nil while the engine session is usable. Otherwise the connection
// is to be closed, once the responses already given have been sent.
func (c *caller) Err() error { return c.client.Err() }

func (c *caller) serves(key kmsg.Key, version int16) bool {
	return c.t.options.Engine.Versions().Serves(key, version)
}

// once makes a request and waits. It needs the engine session to itself.
func (c *caller) once(req *engine.Request) (engine.Result, error) {
	r, err := c.client.Send(c.ctx, req)
	return r, clientFailure(err)
}

// call is engine.Ask.
func call[R kmsg.Response](c *caller, req kmsg.Request, check func(R) error) (R, error) {
	resp, err := engine.Ask(c.ctx, c.client, req, check)
	return resp, clientFailure(err)
}

// clientFailure gives an error of the engine's client its native code.
func clientFailure(err error) error {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*failure](err); ok {
		if explained, ok := errors.AsType[*engine.ExplainedError](err); ok {
			return explain(f, explained.Reason)
		}
		return f
	}
	if unsupported, ok := errors.AsType[*engine.UnsupportedError](err); ok {
		return fail(nativewire.CodeUnsupported, "%v", unsupported)
	}
	if ended, ok := errors.AsType[*engine.SessionError](err); ok {
		return fail(nativewire.CodeUnavailable, "%v", ended)
	}
	return err
}

// groupBy groups items by a key, in order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		i, ok := index[key(item)]
		if !ok {
			i, index[key(item)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func partitionTopic(p nativewire.TopicPartition) string { return p.Topic }
func positionTopic(p nativewire.Position) string        { return p.Topic }

func isReserved(name string) bool { return strings.HasPrefix(name, engine.ReservedPrefix) }
