package group

// expireOffsets drops the offsets that nobody has used for the retention time
// (KIP-211), and then the groups that have nothing left. As in Kafka, a share
// group stays until it is deleted.
func (s *machine) expireOffsets() {
	for _, g := range s.groups {
		for p, o := range g.offsets {
			if s.hasExpired(g, p, o) {
				s.dropOffset(g, p)
			}
		}
		if !g.isShare && g.isEmpty() && len(g.invited) == 0 && !g.hasOffsets() {
			s.deleteGroup(g)
		}
	}
}

func (s *machine) hasExpired(g *group, p partition, o *offset) bool {
	if t, ok := s.topics.ByID(p.Topic); len(g.pending[p]) > 0 || ok && g.consumes(t.Name) {
		return false
	}
	lastUse := o.committedAt
	switch {
	case g.isBare():
	case g.isEmpty():
		lastUse = max(lastUse, g.since.UnixMilli())
	case !g.isConsumer && (g.state != stable || g.subscription == nil):
		// There is no telling which topics the members use.
		return false
	}
	now := s.now.UnixMilli()
	if o.expiresAt != noExpiry {
		return now >= o.expiresAt
	}
	return now-lastUse >= s.config.OffsetRetention.Milliseconds()
}
