package group

import (
	"bytes"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine/embedded/ledger"
)

var errDiskFull = errors.New("disk full")

// world is a coordinator with stand-ins for the ledger and the topics. Commits
// wait in a queue until the test lands or fails them. It lives in a synctest
// bubble.
type world struct {
	t *testing.T
	*Coordinator
	config    Config
	overrides map[string]string
	catalog   catalog
	disk      *disk
	// ids counts the ids given to members and topics.
	ids int
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, config: testConfig(), catalog: catalog{}, disk: &disk{table: map[string][]byte{}, shown: shownTopic{}}}
	w.config.ConsumerAssignmentInterval = 0
	w.start()
	t.Cleanup(w.crash)
	return w
}

func (w *world) options() Options {
	return Options{
		Ledger: w.disk, Topics: w.catalog, Config: w.config, Logger: slog.New(slog.DiscardHandler),
		TenantCopy:  func(string) string { return "" },
		GroupConfig: func(string) map[string]string { return w.overrides },
	}
}

func (w *world) start() {
	c, err := Open(w.options())
	if err != nil {
		w.t.Fatal(err)
	}
	c.machine.newID = w.newID
	w.Coordinator = c
}

// crash stops the coordinator, and loses the commits that have not landed.
func (w *world) crash() {
	for w.disk.finish(errDiskFull) {
	}
	w.Close()
}

func (w *world) newID() [16]byte {
	w.ids++
	return [16]byte{14: byte(w.ids >> 8), 15: byte(w.ids)}
}

// setTopic creates or grows a topic.
func (w *world) setTopic(name string, partitions int32) {
	t, ok := w.catalog[name]
	if !ok {
		t = Topic{Name: name, ID: w.newID()}
	}
	t.Partitions = partitions
	w.catalog[name] = t
	w.TopicsChanged()
}

// deleteTopic does what the engine does.
func (w *world) deleteTopic(name string) {
	w.TopicDeleted(w.catalog[name].ID, func(records []ledger.Record, done func(error)) {
		w.disk.Commit(records, func(err error) {
			done(err)
			if err == nil {
				w.disk.shownStale = w.disk.shownStale || w.HasOffsetsOf(w.catalog[name].ID)
				delete(w.catalog, name)
				w.TopicsChanged()
			}
		})
	})
}

func (w *world) drain() {
	for w.disk.finish(nil) {
	}
}

// check holds memory, and what a restart would load, to the invariants. With no
// commit in flight the two must be the same.
func (w *world) check() {
	w.t.Helper()
	synctest.Wait()
	w.checkShown()
	loaded := newMachine(w.options(), time.Now(), nil)
	if err := loaded.load(w.disk.Scan(keyPrefix)); err != nil {
		w.t.Fatal(err)
	}
	checkMachine(w.t, loaded)
	w.mu.Lock()
	defer w.mu.Unlock()
	checkMachine(w.t, w.machine)
	if w.disk.inFlight() > 0 {
		return
	}
	if got := snapshot(w.machine); !maps.EqualFunc(got, w.disk.table, bytes.Equal) {
		w.t.Fatalf("memory holds\n%q\nand the ledger\n%q", got, w.disk.table)
	}
	if got := snapshot(loaded); !maps.EqualFunc(got, w.disk.table, bytes.Equal) {
		w.t.Fatalf("a restart turns\n%q\ninto\n%q", w.disk.table, got)
	}
	if len(w.machine.inFlight) > 0 {
		w.t.Fatalf("writes outlive their commits: %v", w.machine.inFlight)
	}
}

// checkMachine recomputes what the machine keeps up as it goes.
func checkMachine(t *testing.T, s *machine) {
	t.Helper()
	used, pending := 0, 0
	var users map[[16]byte]map[string]int
	for _, g := range s.groups {
		used += groupCost + copies*len(g.id) + subscriptionSize(g.subscription)
		var want group
		joining, held := 0, 0
		for id, m := range g.members {
			if m.id != id || m.instanceID != nil && g.static[*m.instanceID] != m {
				t.Fatalf("member %s is misfiled", id)
			}
			if m.join != nil {
				joining++
			} else if m.sync == nil && (m.expires.IsZero() || g.alarm.IsZero() || g.alarm.After(m.expires)) {
				t.Fatalf("member %s would never expire", id)
			}
			used += m.size()
			held += len(m.assigned) + len(m.revoking)
			want.countProtocols(m, +1)
			want.countSubscription(m, +1)
			want.claim(m)
		}
		switch {
		case held != len(want.owners):
			t.Fatalf("a partition of %s has two owners", g.id)
		case !maps.Equal(g.owners, want.owners), !maps.Equal(g.subscribers, want.subscribers), !maps.Equal(g.supporters, want.supporters),
			!maps.Equal(g.assignors, want.assignors), g.classicMembers != want.classicMembers, g.joining != joining:
			t.Fatalf("the indexes of %s are out of step: %+v", g.id, g.membership)
		case !g.isConsumer && g.state == empty && len(g.members) > 0:
			t.Fatalf("%s is %v with %d members", g.id, g.state, len(g.members))
		case g.state == preparing && (g.joinBy.IsZero() || g.alarm.IsZero()):
			t.Fatalf("%s would gather joins for ever", g.id)
		case !g.isConsumer && g.state >= completing && g.members[g.leader] == nil:
			t.Fatalf("%s is %v without a leader", g.id, g.state)
		}
		for id := range g.invited {
			used += pendingCost + len(id)
		}
		for _, w := range offsetsOf(g) {
			used += w.key.size(w.after)
			putNested(&users, w.key.Topic, g.id, users[w.key.Topic][g.id]+1)
			if _, ok := s.transactions[w.key.producer][w.key]; ok {
				pending++
			} else if w.key.producer != noProducer {
				t.Fatalf("pending offset %v is not indexed", w.key)
			}
		}
	}
	if !maps.EqualFunc(users, s.topicUsers, maps.Equal) {
		t.Fatalf("offsets are indexed by topic as %v, not %v", s.topicUsers, users)
	}
	for _, keys := range s.transactions {
		pending -= len(keys)
	}
	if int64(used) != s.used || pending != 0 {
		t.Fatalf("%d bytes are charged for %d, and %d offsets are indexed in vain", s.used, used, -pending)
	}
}

func offsetsOf(g *group) (writes []*write) {
	for p, o := range g.offsets {
		writes = append(writes, &write{key: offsetKey{g.id, p, noProducer}, after: o})
	}
	for p, byProducer := range g.pending {
		for producer, o := range byProducer {
			writes = append(writes, &write{key: offsetKey{g.id, p, producer}, after: o})
		}
	}
	return writes
}

// snapshot is the table that would hold all of a machine.
func snapshot(s *machine) map[string][]byte {
	everything := changes{}
	var records []ledger.Record
	for id, g := range s.groups {
		everything[id] = map[string]struct{}{}
		for memberID := range g.members {
			everything[id][memberID] = struct{}{}
		}
		records = append(records, offsetRecords(offsetsOf(g))...)
	}
	table := map[string][]byte{}
	apply(table, append(records, s.membershipRecords(everything)...))
	return table
}

func apply(table map[string][]byte, records []ledger.Record) {
	for _, r := range records {
		table[r.Key] = r.Value
		if r.Value == nil {
			delete(table, r.Key)
		}
	}
}

type disk struct {
	mu    sync.Mutex
	table map[string][]byte
	queue []queuedCommit
	shown shownTopic
	// shownStale says that the engine would compare its topic with the groups again.
	shownStale bool
}

type queuedCommit struct {
	records []ledger.Record
	done    func(error)
}

func (d *disk) Commit(records []ledger.Record, done func(error)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queue = append(d.queue, queuedCommit{records, done})
}

func (d *disk) Scan(prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(d.table)) {
			if strings.HasPrefix(key, prefix) && !yield(key, d.table[key]) {
				return
			}
		}
	}
}

func (d *disk) inFlight() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.queue)
}

// finish ends the oldest commit with err, and reports whether there was one.
func (d *disk) finish(err error) bool {
	synctest.Wait()
	d.mu.Lock()
	if len(d.queue) == 0 {
		d.mu.Unlock()
		return false
	}
	commit := d.queue[0]
	d.queue = d.queue[1:]
	d.mu.Unlock()
	if err == nil {
		apply(d.table, d.shown.take(commit.records))
	}
	d.shownStale = d.shownStale || err != nil
	commit.done(err)
	synctest.Wait()
	return true
}

type catalog map[string]Topic

func (c catalog) ByName(name string) (Topic, bool) {
	t, ok := c[name]
	return t, ok
}

func (c catalog) ByID(id [16]byte) (Topic, bool) {
	for _, t := range c {
		if t.ID == id {
			return t, true
		}
	}
	return Topic{}, false
}

func (c catalog) All() []Topic { return slices.Collect(maps.Values(c)) }

// testConfig has the defaults, except that a new group does not wait for more members.
func testConfig() Config {
	c := config.Default()
	c.Groups.InitialRebalanceDelay = 0
	return ConfigFrom(&c)
}
