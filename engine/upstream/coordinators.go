package upstream

import (
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
)

// The kinds of key that have a coordinator.
const (
	groupKey       int8 = 0
	transactionKey int8 = 1
)

const (
	// maxCoordinators bounds the cache, which is emptied when it is full.
	maxCoordinators = 100_000
	// coordinatorWait covers a cluster that makes its internal topics on first use.
	coordinatorWait = 3 * time.Second
)

var noCoordinator = kerr.CoordinatorNotAvailable.Code

// coordinators remembers brokers by a hash of the key, since a key may be long.
// A collision costs one NOT_COORDINATOR.
type coordinators struct {
	mu     sync.Mutex
	byHash map[uint64]*broker
}

var coordinatorSeed = maphash.MakeSeed()

func hashKey(kind int8, key string) uint64 {
	return maphash.String(coordinatorSeed, key) + uint64(kind)
}

func (cs *coordinators) get(kind int8, key string) *broker {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if b := cs.byHash[hashKey(kind, key)]; b != nil && b.ctx.Err() == nil {
		return b
	}
	return nil
}

func (cs *coordinators) set(kind int8, key string, b *broker) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byHash == nil || len(cs.byHash) >= maxCoordinators {
		cs.byHash = map[uint64]*broker{}
	}
	cs.byHash[hashKey(kind, key)] = b
}

// forgetIfMoved forgets a coordinator if the code says that it may have moved.
func (cs *coordinators) forgetIfMoved(kind int8, key string, code int16) {
	if code == kerr.NotCoordinator.Code || code == noCoordinator {
		cs.set(kind, key, nil)
	}
}

func (c *call) findCoordinator(req *kmsg.FindCoordinatorRequest) (*kmsg.FindCoordinatorResponse, error) {
	return engine.FindCoordinator(req, engine.NodeID, c.session.peer.Advertised), nil
}

// coordinatorOf asks the cluster, unless it knows. It waits for a coordinator to
// appear until deadline has passed.
func (c *call) coordinatorOf(kind int8, key string, deadline time.Time) destination {
	if b := c.coordinators.get(kind, key); b != nil {
		return destination{broker: b}
	}
	req := &kmsg.FindCoordinatorRequest{Version: min(c.Versions().APIs[kmsg.FindCoordinator].Max, 3), CoordinatorType: kind, CoordinatorKey: key}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		resp, err := query[*kmsg.FindCoordinatorResponse](c, req)
		switch {
		case err != nil:
			return destination{code: noCoordinator}
		case resp.ErrorCode == 0:
			b := c.learnBroker(resp.NodeID, resp.Host, resp.Port)
			c.coordinators.set(kind, key, b)
			return destination{broker: b}
		case resp.ErrorCode != noCoordinator || time.Now().After(deadline) || !sleep(c.session.waiting, pause):
			return destination{code: resp.ErrorCode}
		}
	}
}

// coordinated forwards a request that has one key. code finds in a response the
// error that is about its coordinator.
func coordinated[R kmsg.Response](c *call, kind int8, key string, req kmsg.Request, code func(R) int16) (R, error) {
	to := c.coordinatorOf(kind, key, time.Now().Add(coordinatorWait))
	if to.broker == nil {
		return refusal[R](req, to.code), nil
	}
	resp, err := forward[R](c, to.broker, req)
	if err != nil {
		// Clients ask again at once, and the cluster names a dead broker for a while.
		if !sleep(c.session.waiting, failurePause) || c.session.waiting.Err() != nil {
			return resp, err
		}
		resp = refusal[R](req, noCoordinator)
	}
	c.coordinators.forgetIfMoved(kind, key, code(resp))
	return resp, nil
}

// refusal answers for a broker that cannot be asked.
func refusal[R kmsg.Response](req kmsg.Request, code int16) R {
	return api.For(req).Refuse(req, api.Refusal{Code: code}).(R)
}

// byCoordinator describes a request whose items, T, each have a key, and each get an answer, A.
type byCoordinator[T, A any] struct {
	kind    int8
	key     func(T) string
	outcome func(*A) (key string, code int16)
	ask     asker[T, A]
}

// serve gives the answers in the order of the items.
func (bc byCoordinator[T, A]) serve(c *call, items []T) []A {
	var portions []portion[T]
	deadline, order := time.Now().Add(coordinatorWait), make(map[string]int, len(items))
	for i, item := range items {
		s := portionFor(&portions, c.coordinatorOf(bc.kind, bc.key(item), deadline))
		s.items, order[bc.key(item)] = append(s.items, item), i
	}
	answers := scatter(portions, bc.ask, noCoordinator)
	for i := range answers {
		key, code := bc.outcome(&answers[i])
		c.coordinators.forgetIfMoved(bc.kind, key, code)
	}
	slices.SortStableFunc(answers, func(a, b A) int {
		first, _ := bc.outcome(&a)
		second, _ := bc.outcome(&b)
		return order[first] - order[second]
	})
	return answers
}

func itself(key string) string { return key }

// askAll sends req to every broker. A listing that lacks one's part is not passed
// off as whole: it gets an error that clients retry.
func askAll[R kmsg.Response](c *call, req kmsg.Request) (answers []R, ok bool) {
	live := c.brokers.live()
	answers, failures := make([]R, len(live)), make([]error, len(live))
	inParallel(live, func(i int, b *broker) { answers[i], failures[i] = forward[R](c, b, req) })
	return answers, len(live) > 0 && errors.Join(failures...) == nil
}

// distinct sorts items by their key, and keeps one of each. A key that is moving
// between coordinators can be listed by both.
func distinct[T any](items []T, key func(T) string) []T {
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	return slices.CompactFunc(items, func(a, b T) bool { return key(a) == key(b) })
}

// firstMove returns the first code that says a coordinator has moved, or 0.
func firstMove[T, P any](topics []T, partitions func(T) []P, code func(P) int16) int16 {
	for _, t := range topics {
		for _, p := range partitions(t) {
			if c := code(p); c == kerr.NotCoordinator.Code || c == noCoordinator {
				return c
			}
		}
	}
	return 0
}
