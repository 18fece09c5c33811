package group

import (
	"container/heap"
	"time"
)

// alarms is a heap of the groups that have an alarm, earliest first. A
// heartbeat only moves a deadline later, so it leaves the heap alone: the alarm
// goes off early, and the group then works out its next one.
type alarms []*group

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].alarm.Before(a[j].alarm) }

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].alarmIndex, a[j].alarmIndex = i, j
}

func (a *alarms) Push(x any) {
	g := x.(*group)
	g.alarmIndex = len(*a)
	*a = append(*a, g)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	g := (*a)[last]
	(*a)[last] = nil
	*a = (*a)[:last]
	return g
}

// after returns a deadline, and sees to it that the group is looked at by then.
func (s *machine) after(g *group, d time.Duration) time.Time {
	deadline := s.now.Add(d)
	s.wakeBy(g, deadline)
	return deadline
}

func (s *machine) wakeBy(g *group, deadline time.Time) {
	switch {
	case deadline.IsZero():
	case g.alarm.IsZero():
		g.alarm = deadline
		heap.Push(&s.alarms, g)
	case deadline.Before(g.alarm):
		g.alarm = deadline
		heap.Fix(&s.alarms, g.alarmIndex)
	}
}

func (s *machine) clearAlarm(g *group) {
	if !g.alarm.IsZero() {
		heap.Remove(&s.alarms, g.alarmIndex)
		g.alarm = time.Time{}
	}
}

// delayAlarm keeps a group's deadlines from being acted on for a second. After a
// failed commit, one that is due at once would otherwise fail again without end.
func (s *machine) delayAlarm(g *group) {
	if earliest := s.now.Add(time.Second); !g.alarm.IsZero() && g.alarm.Before(earliest) {
		g.alarm = earliest
		heap.Fix(&s.alarms, g.alarmIndex)
	}
}

// due reports whether a deadline is set and has come.
func (s *machine) due(deadline time.Time) bool {
	return !deadline.IsZero() && !s.now.Before(deadline)
}

// nextDeadline is when tick must be called next.
func (s *machine) nextDeadline() time.Time {
	if len(s.alarms) > 0 && s.alarms[0].alarm.Before(s.nextExpiry) {
		return s.alarms[0].alarm
	}
	return s.nextExpiry
}

// tick acts on every deadline that has come.
func (s *machine) tick() {
	for len(s.alarms) > 0 && s.due(s.alarms[0].alarm) {
		g := s.alarms[0]
		s.clearAlarm(g)
		switch {
		case g.isConsumer:
			s.tickConsumer(g)
		case g.isShare:
			s.tickShare(g)
		default:
			s.tickClassic(g)
		}
		s.wakeBy(g, g.joinBy)
		for _, deadline := range g.invited {
			s.wakeBy(g, deadline)
		}
		for _, m := range g.members {
			s.wakeBy(g, m.expires)
			s.wakeBy(g, m.syncBy)
			s.wakeBy(g, m.complyBy)
		}
	}
	if s.due(s.nextExpiry) {
		s.nextExpiry = s.now.Add(s.config.OffsetRetentionCheckInterval)
		s.expireOffsets()
	}
}

// keepAlive starts a member's session timeout anew.
func (s *machine) keepAlive(g *group, m *member) {
	timeout := m.sessionTimeout
	if !m.isClassic() {
		timeout = s.timing(g).session
	}
	m.expires = s.after(g, timeout)
}
