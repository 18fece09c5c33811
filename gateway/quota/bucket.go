package quota

import (
	"sync"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

// Protocol picks one of a bucket's two balances.
type Protocol uint8

// The protocols. HTTP shares the native protocol's balance, so that a Kafka client
// which is being throttled can still look up its schemas. Mutations and Connections
// are charged to Kafka for all.
const (
	Kafka Protocol = iota
	Native
	HTTP
)

func (p Protocol) String() string { return [...]string{"kafka", "native", "http"}[p] }

// contendedFor is how long after being told to wait a protocol is expected to
// go on taking its half.
const contendedFor = time.Second

// bucket is a token bucket with a balance for each of the two wire protocols.
//
// With one balance, Kafka's clients would starve the native ones. They are served
// first and wait afterwards, so they keep the balance below zero, and a native
// request is refused whenever it is. So each protocol has its own, and the two share
// only the refill, which adds up to at most the rate.
type bucket struct {
	kind   Kind
	tenant entity
	label  string
	// holder is the user whose request made the bucket.
	holder limit.Holder

	mu sync.Mutex
	// source is the setting that rate comes from.
	source  entity
	rate    float64
	balance [2]float64
	filled  time.Time
	// waitsUntil is the end of the last wait that each protocol was given.
	waitsUntil [2]time.Time
	// shared is how much of used the other gateways have been told of.
	used, shared [2]float64
	charged      time.Time
	// window is the local use since windowStart, and recent the rate before that.
	window, recent float64
	windowStart    time.Time
}

func newBucket(kind Kind, tenant entity, rate float64, now time.Time) *bucket {
	b := &bucket{kind: kind, tenant: tenant, label: tenant.String(), rate: rate, filled: now, charged: now, windowStart: now}
	b.balance = [2]float64{b.capacity(), b.capacity()}
	return b
}

func (b *bucket) capacity() float64 { return b.rate * kinds[b.kind].burst }

// refill shares out what has been gained since the last time. Each balance is
// offered half, or more if the other has no room for its own half, and takes what
// it has room for. If both have room they get half each; if one is full, the other
// gets all. Together they never take more than was gained, since one takes over half
// only by what the other leaves.
func (b *bucket) refill(now time.Time) {
	if now.After(b.filled) {
		gained, capacity := now.Sub(b.filled).Seconds()*b.rate, b.capacity()
		room := [2]float64{capacity - b.balance[0], capacity - b.balance[1]}
		for p := range b.balance {
			b.balance[p] += min(room[p], max(gained/2, gained-room[1-p]))
		}
		b.filled = now
	}
	if age := now.Sub(b.windowStart); age >= time.Second {
		b.window, b.recent, b.windowStart = 0, b.window/age.Seconds(), now
	}
}

func (b *bucket) setRate(source entity, rate float64, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	b.source, b.rate = source, rate
	b.balance = [2]float64{min(b.balance[0], b.capacity()), min(b.balance[1], b.capacity())}
}

func (b *bucket) charge(p Protocol, amount float64, local bool, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	b.balance[p] -= amount
	if local {
		b.used[p], b.window, b.charged = b.used[p]+amount, b.window+amount, now
	}
}

// longestDebt keeps a wait within what a Duration holds.
const longestDebt = 1e9

// wait returns how long the protocol's debt takes to pay, and notes that a client was told to wait.
func (b *bucket) wait(p Protocol, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	wait := b.timeToPay(p, now)
	if b.balance[p] < 0 {
		b.waitsUntil[p] = now.Add(min(wait, MaxWait))
	}
	return wait
}

// timeToPay needs the lock, and a refill. While the protocol's debt is being paid,
// the other balance is refilled at the same pace until it is full. So the refill has
// to cover the debt and as much again, or the debt and the other's room if that is
// less. If the other protocol is being throttled too, it spends whatever it gets and
// never fills up.
func (b *bucket) timeToPay(p Protocol, now time.Time) time.Duration {
	debt := -b.balance[p]
	if debt <= 0 {
		return 0
	}
	others := min(debt, b.capacity()-b.balance[1-p])
	if now.Sub(b.waitsUntil[1-p]) < contendedFor {
		others = debt
	}
	return time.Duration(min((debt+others)/b.rate, longestDebt) * float64(time.Second))
}

// idle reports whether a new bucket could stand in for b.
func (b *bucket) idle(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	return now.Sub(b.charged) >= idleTime && min(b.balance[0], b.balance[1]) >= 0
}
