package quota

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/internal/limit"
)

const (
	// MaxEntities bounds the entities that have settings.
	MaxEntities = 100_000
	// Past maxBuckets, the tenants that are new to a default share one bucket.
	maxBuckets = 100_000
	// maxNameBytes is how much of a name tells the tenants of a default apart.
	maxNameBytes = 255
	idleTime     = time.Minute
)

// Table is the settings and the buckets. Its methods may be called concurrently.
type Table struct {
	// EntityLimit and BucketLimit show MaxEntities and maxBuckets.
	EntityLimit, BucketLimit *limit.Limit

	// Counts reach the other gateways of a fleet together with the use of quotas.
	Counts Counts

	state *state.Store
	// version changes whenever an Account may be out of date.
	version atomic.Uint64
	any     atomic.Bool

	mu        sync.Mutex
	settings  map[entity]rates
	ofTenants map[string]TenantRates
	buckets   map[bucketKey]*bucket
	// shares divides the buckets among the users who brought them about.
	shares limit.Shares
	// sweeper runs only while there are buckets.
	sweeper *time.Timer
}

type bucketKey struct {
	kind   Kind
	tenant entity
}

// Open loads the settings, and follows them from then on.
func Open(s *state.Store) (*Table, error) {
	t := &Table{state: s, settings: map[entity]rates{}, buckets: map[bucketKey]*bucket{}}
	t.EntityLimit = limit.New("quota_entities", MaxEntities, t.entityCount)
	t.BucketLimit = limit.New("quota_buckets", maxBuckets, t.bucketCount)
	return t, s.Watch(keyPrefix, t.apply)
}

func (t *Table) entityCount() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.settings)
}

func (t *Table) bucketCount() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.buckets)
}

// Close stops the background work. The Table's users have finished by then.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.buckets)
	if t.sweeper != nil {
		t.sweeper.Stop()
	}
}

func (t *Table) apply(changes []state.Entry) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.settingsChangedLocked()
	for _, c := range changes {
		e, err := parseKey(c.Key)
		delete(t.settings, e)
		if err == nil && c.Value != nil {
			t.settings[e], err = decodeRates(c.Value)
		}
		if err != nil {
			return fmt.Errorf("key %q: %w", c.Key, err)
		}
	}
	return nil
}

func (t *Table) settingsChangedLocked() {
	t.any.Store(len(t.settings)+len(t.ofTenants) > 0)
	now := time.Now()
	for key, b := range t.buckets {
		if rate := t.rateLocked(b.source, key.kind); rate == 0 || rate >= unlimited {
			t.dropLocked(key)
		} else {
			b.setRate(b.source, rate, now)
		}
	}
	t.version.Add(1)
}

func (t *Table) dropLocked(key bucketKey) {
	t.shares.Add(t.buckets[key].holder, -1)
	delete(t.buckets, key)
}

// An entity's value is a JSON object of Kafka's keys and their rates.
func decodeRates(value []byte) (r rates, err error) {
	var byKey map[string]float64
	if err := json.Unmarshal(value, &byKey); err != nil {
		return r, err
	}
	for key, rate := range byKey {
		k, ok := kindNamed(key, Kind.String)
		if !ok {
			return r, fmt.Errorf("the quota %q is unknown; a newer Sluice may have set it", key)
		}
		r[k] = rate
	}
	return r, nil
}

func store(tx *state.Txn, e entity, r rates) error {
	byKey := map[string]float64{}
	for k, rate := range r {
		if rate > 0 {
			byKey[Kind(k).String()] = rate
		}
	}
	if len(byKey) == 0 {
		tx.Delete(e.key())
		return nil
	}
	value, err := json.Marshal(byKey)
	tx.Put(e.key(), value)
	return err
}

func (t *Table) snapshot() map[entity]rates {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.settings)
}

// firstLocked returns the first of the candidates that sets a quota of that kind.
func (t *Table) firstLocked(k Kind, candidates []entity) (source entity, rate float64) {
	for _, source = range candidates {
		rate = t.rateLocked(source, k)
		if rate > 0 {
			break
		}
	}
	return source, rate
}

// bucketLocked returns the bucket that who draws on under the first setting
// among the candidates, or nil if there is no limit.
func (t *Table) bucketLocked(k Kind, holder limit.Holder, who entity, candidates []entity) *bucket {
	source, rate := t.firstLocked(k, candidates)
	if rate == 0 || rate >= unlimited {
		return nil
	}
	// A default gives each name a budget of its own.
	key := bucketKey{k, source}
	if source[fallbackType].present {
		key.tenant = entity{userType: byDefault}
		if who[userType] == named(anonymous) {
			key.tenant = entity{clientType: byDefault}
		}
	}
	for i, p := range key.tenant {
		if p == byDefault {
			key.tenant[i] = named(strings.Clone(who[i].name[:min(len(who[i].name), maxNameBytes)]))
		}
	}
	if t.buckets[key] == nil && len(t.buckets) >= maxBuckets {
		t.BucketLimit.Refused()
		key.tenant = source
	}
	// Clients choose their ids, so a user past its share has one budget for all further ones.
	if t.buckets[key] == nil && source[clientType] == byDefault && t.shares.Check(t.BucketLimit, holder, 1, int64(maxBuckets-len(t.buckets))) != nil {
		key.tenant = entity{userType: who[userType], clientType: byDefault}
	}
	b, now := t.buckets[key], time.Now()
	if b == nil {
		b = newBucket(k, key.tenant, rate, now)
		t.buckets[key], b.holder = b, holder
		t.shares.Add(holder, 1)
		if t.sweeper == nil {
			t.sweeper = time.AfterFunc(idleTime, t.sweep)
		}
	}
	b.setRate(source, rate, now)
	return b
}

func (t *Table) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, before := time.Now(), len(t.buckets)
	for key, b := range t.buckets {
		if b.idle(now) {
			t.dropLocked(key)
		}
	}
	if len(t.buckets) < before {
		t.version.Add(1)
	}
	t.sweeper = nil
	if len(t.buckets) > 0 {
		t.sweeper = time.AfterFunc(idleTime, t.sweep)
	}
}

// Absorb charges what another gateway let through to the bucket with that Kind
// and Key. It does nothing if the tenant is not active here.
func (t *Table) Absorb(k Kind, key string, used [2]float64) {
	tenant, err := parseKey(key)
	t.mu.Lock()
	b := t.buckets[bucketKey{k, tenant}]
	t.mu.Unlock()
	if err == nil && b != nil {
		now := time.Now()
		b.charge(Kafka, used[Kafka], false, now)
		b.charge(Native, used[Native], false, now)
	}
}
