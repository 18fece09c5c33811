package rollback

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/store/disk"
)

// entries is a whole state.
type entries map[string][]byte

func (m entries) set(e state.Entry) {
	if e.Value == nil {
		delete(m, e.Key)
	} else {
		m[e.Key] = e.Value
	}
}

func (m entries) sorted() (list []state.Entry) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, state.Entry{Key: key, Value: m[key]})
	}
	return list
}

func (m entries) withoutSessions() entries {
	kept := maps.Clone(m)
	maps.DeleteFunc(kept, func(key string, _ []byte) bool { return strings.HasPrefix(key, state.SessionKeys) })
	return kept
}

func readState(ctx context.Context, options state.Options) (entries, error) {
	s, err := state.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	whole := entries{}
	for _, e := range s.List("") {
		whole.set(e)
	}
	return whole, nil
}

func loadCopy(files disk.FS) (entries, error) {
	whole := entries{}
	if _, err := readCopy(files, whole.set); err != nil {
		return nil, err
	}
	return whole, nil
}

// checkCut looks whether the commit that recovery has cut changed the state. Damage to
// the last commit cannot be told from a torn one, but only what was durable is copied.
func (j *job) checkCut(e *embedded.Engine) error {
	copied, err := loadCopy(j.files)
	if err != nil || e.Rollback().WentBack() {
		return nil
	}
	left, err := readState(j.ctx, j.options)
	if err != nil || maps.EqualFunc(left, copied, bytes.Equal) {
		return err
	}
	return e.NoteDamage(j.ctx, state.Topic)
}

// recoverState gives the state back what a repair dropped from it.
func (j *job) recoverState() error {
	left, err := readState(j.ctx, j.options)
	if err != nil {
		return err
	}
	copied, copyErr := loadCopy(j.files)
	if copyErr == nil {
		j.reportRecovered(left, copied)
		return j.replaceState(copied)
	}
	j.report("lost: perhaps some changes to users, passwords, ACLs, quotas and schemas, which had no second copy (%v); check them all", copyErr)
	if denials := acl.Suspension(left.sorted()); len(denials) > 0 {
		for _, e := range denials {
			left.set(e)
		}
		j.report("a lost denial or deletion would widen someone's rights, so everything is denied to all but superusers; once the users and ACLs are right, run: %s", acl.EndSuspension)
	}
	if len(left) == 0 {
		return j.deleteTopic(state.Topic)
	}
	// From here on, a second attempt finds this copy.
	if _, err := writeCopy(j.files, left.sorted()); err != nil {
		return err
	}
	return j.replaceState(left)
}

// replaceState starts a new topic. The old one may hold a transaction that has lost
// its marker, which a later marker or a compaction would bring to life.
func (j *job) replaceState(whole entries) error {
	if err := j.deleteTopic(state.Topic); err != nil {
		return err
	}
	return j.withState(func(s *state.Store) error {
		return s.Update(j.ctx, func(tx *state.Txn) error {
			for key, value := range whole {
				tx.Put(key, value)
			}
			return nil
		})
	})
}

func (j *job) reportRecovered(left, copied entries) {
	left, copied = left.withoutSessions(), copied.withoutSessions()
	for _, e := range copied.sorted() {
		if value, exists := left[e.Key]; !exists || !bytes.Equal(value, e.Value) {
			j.report("lost, and recovered from %s: %s", copyName, describe(e.Key))
		}
	}
	for _, e := range left.sorted() {
		if _, exists := copied[e.Key]; !exists {
			j.report("lost, and recovered from %s: the deletion of %s", copyName, describe(e.Key))
		}
	}
	j.report("users, ACLs, quotas and schemas are whole, as %s has them", copyName)
}

// describe puts a key into words.
func describe(key string) string {
	if text, ok := acl.DescribeKey(key); ok {
		return text
	}
	if text, ok := registry.DescribeKey(key); ok {
		return text
	}
	kind, name, _ := strings.Cut(key, "/")
	return fmt.Sprintf("the %s %q", kind, name)
}
