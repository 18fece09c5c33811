package group

import (
	"fmt"
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
)

// load fills an empty machine from records in key order.
func (s *machine) load(records iter.Seq2[string, []byte]) error {
	for key, value := range records {
		var err error
		if fields, ok := strings.CutPrefix(key, offsetPrefix); ok {
			err = s.loadOffset(fields, value)
		} else {
			err = s.loadMembership(key, value, nil)
		}
		if err != nil {
			return fmt.Errorf("entry %q: %w", key, err)
		}
	}
	for _, g := range s.groups {
		s.resume(g)
	}
	return nil
}

// reload puts the membership of some groups back to what the records say. No
// other change of membership may be waiting to be stored.
func (s *machine) reload(lost changes, records iter.Seq2[string, []byte]) error {
	for id := range lost {
		if g := s.groups[id]; g != nil {
			s.releaseAll(g, kerr.CoordinatorNotAvailable)
			s.resetMembership(g)
		}
	}
	for key, value := range records {
		if err := s.loadMembership(key, value, lost); err != nil {
			return fmt.Errorf("entry %q: %w", key, err)
		}
	}
	for id := range lost {
		if g := s.groups[id]; g != nil {
			s.resume(g)
			s.delayAlarm(g)
			s.forgetIfUnused(g)
		}
	}
	return nil
}

func decodeOffset(keyFields string, value []byte) (key offsetKey, o *offset, err error) {
	if err := decodeFields([]byte(keyFields), key.layout); err != nil {
		return key, nil, err
	}
	o = &offset{metadata: new(string)}
	return key, o, decode(value, o.layout)
}

func (s *machine) loadOffset(keyFields string, value []byte) error {
	key, o, err := decodeOffset(keyFields, value)
	if err != nil {
		return err
	}
	s.sequence = max(s.sequence, o.sequence)
	o.metadata = s.share(*o.metadata)
	s.place(key, o)
	return nil
}

// loadMembership loads a group's or a member's record, unless only is given
// and does not name the group.
func (s *machine) loadMembership(key string, value []byte, only changes) error {
	fields, ok := strings.CutPrefix(key, membershipPrefix)
	r := kbin.Reader{Src: []byte(fields)}
	groupID, memberID := r.VarintString(), string(r.Src)
	g := s.groups[groupID]
	switch {
	case !ok || !r.Ok():
		return errMalformed
	case only != nil && only[groupID] == nil:
		return nil
	case memberID == "":
		if g == nil {
			g = s.addGroup(groupID)
		}
		return decode(value, g.layout)
	case g == nil || g.isBare():
		return fmt.Errorf("group %q has a member but no record of its own", groupID)
	}
	m := &member{id: memberID}
	if err := decode(value, func(c *codec) { m.layout(c, g) }); err != nil {
		return err
	}
	s.attach(g, m)
	return nil
}

// resume starts the timers of a group that was just loaded.
func (s *machine) resume(g *group) {
	delete(s.changed, g.id)
	syncTimeout := g.rebalanceTimeout()
	for _, m := range g.members {
		s.keepAlive(g, m)
		s.timeRevocation(g, m)
		if g.state == completing {
			m.syncBy = s.after(g, syncTimeout)
		}
	}
	if g.state == preparing {
		g.joinBy = s.after(g, syncTimeout)
	} else if !g.isConsumer {
		s.noteSubscription(g)
	}
}
