package upstream

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataTimeout = 10 * time.Second
	// maxAbsences is how many refreshes in a row may miss a broker before it is
	// dropped. One is not enough: the broker that was asked may be behind.
	maxAbsences = 2
)

// ErrNoConnection marks a failure that came before any of the request had left.
var ErrNoConnection = errors.New("cannot connect")

// broker is one real broker, and its idle connections.
type broker struct {
	engine  *Engine
	id      int32
	address string
	// ctx ends when the cluster no longer lists the broker at this address.
	// That frees whatever waits on one that has hung.
	ctx  context.Context
	drop context.CancelFunc
	// absences is guarded by the lock of brokers.
	absences int
	// greeting, once set, is the ApiVersions version to open with, in place of the newest.
	greeting atomic.Pointer[int16]

	shareWaiters shareWaiters
	// wastedAt, if set, is when records last had to be released because the broker gave them late.
	wastedAt atomic.Pointer[time.Time]

	mu sync.Mutex
	// idle has the longest unused first.
	idle []*conn
	// muted holds those that the broker is not reading from yet.
	muted []*conn
	// failure is the outcome of the last attempt to connect.
	failure  error
	failedAt time.Time
}

func (e *Engine) newBroker(id int32, address string) *broker {
	b := &broker{engine: e, id: id, address: address}
	b.ctx, b.drop = context.WithCancel(e.ctx)
	return b
}

func (b *broker) isUp() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure == nil
}

// noteDial records the outcome of an attempt to connect, and logs it if it is news.
func (b *broker) noteDial(err error) {
	b.mu.Lock()
	previous := b.failure
	b.failure, b.failedAt = err, time.Now()
	b.mu.Unlock()
	logger := b.engine.opts.Logger
	switch {
	case errors.Is(err, errOtherCluster) && !errors.Is(previous, errOtherCluster):
		logger.Error("refusing a broker of another cluster", "error", err)
	case b.id < 0: // The watcher reports on the seeds.
	case err != nil && previous == nil:
		logger.Warn("cannot reach an upstream broker", "broker", b.id, "error", err)
	case err == nil && previous != nil:
		logger.Info("an upstream broker is reachable again", "broker", b.id, "address", b.address)
	}
}

// metadata asks for topics, or all if that is nil, and creates none.
func (b *broker) metadata(ctx context.Context, topics []kmsg.MetadataRequestTopic) (resp *kmsg.MetadataResponse, err error) {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	err = b.with(ctx, nil, func(c *conn) error {
		resp, err = c.metadata(topics)
		return err
	})
	return resp, err
}

// brokers is the cluster's membership.
type brokers struct {
	seeds []*broker

	mu   sync.Mutex
	byID map[int32]*broker
	// home answered last, and takes the requests that any broker can serve.
	home, controller int32
}

func (bs *brokers) find(id int32) *broker {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	return bs.byID[id]
}

// live returns the brokers in a fixed cycle, starting from home.
func (bs *brokers) live() []*broker { return bs.startingAt(&bs.home) }

// controllerFirst is live, starting from the broker that takes administration.
func (bs *brokers) controllerFirst() []*broker { return bs.startingAt(&bs.controller) }

func (bs *brokers) startingAt(id *int32) []*broker {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	return slices.SortedFunc(maps.Values(bs.byID), func(a, b *broker) int { return cmp.Compare(uint32(a.id-*id), uint32(b.id-*id)) })
}

// learnBroker notes a broker that a response names.
func (e *Engine) learnBroker(id int32, host string, port int32) *broker {
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	e.brokers.mu.Lock()
	defer e.brokers.mu.Unlock()
	b := e.brokers.byID[id]
	if b == nil || b.address != address {
		if b != nil {
			b.drop()
		}
		b = e.newBroker(id, address)
		e.brokers.byID[id] = b
	}
	return b
}

func (e *Engine) learnBrokers(resp *kmsg.MetadataResponse) {
	for _, b := range resp.Brokers {
		e.learnBroker(b.NodeID, b.Host, b.Port)
	}
}

// dropUnlisted drops the brokers that the cluster has stopped listing.
func (bs *brokers) dropUnlisted(asked *broker, resp *kmsg.MetadataResponse) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	bs.home, bs.controller = asked.id, resp.ControllerID
	for id, b := range bs.byID {
		if slices.ContainsFunc(resp.Brokers, func(listed kmsg.MetadataResponseBroker) bool { return listed.NodeID == id }) {
			b.absences = 0
			continue
		}
		b.absences++
		if b.absences >= maxAbsences {
			b.drop()
			delete(bs.byID, id)
		}
	}
}

// firstThatWorks tries job on each broker in turn, while again accepts its error.
func firstThatWorks(ctx context.Context, candidates []*broker, again func(error) bool, job func(*broker) error) error {
	err := ErrNoConnection
	for _, b := range candidates {
		if err = job(b); err == nil || !again(err) || ctx.Err() != nil {
			break
		}
	}
	return err
}

func always(error) bool         { return true }
func wasNotSent(err error) bool { return errors.Is(err, ErrNoConnection) }
