package embedded

import "github.com/sluice/sluice/store"

// A session that is kept goes on watching its logs between fetches, since to start and stop
// would cost each fetch more than all else that it does for a quiet partition.

// watch has the logs that the present fetch has found signal s.wake.
func (f *fetchSessions) watch(s *fetchSession) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range s.partitions {
		p.watch(p.log, s.wake)
	}
	select {
	case <-s.wake: // The caller is about to read what this was for.
	default:
	}
}

// unwatchUnlessKept ends the wait that watch began.
func (f *fetchSessions) unwatchUnlessKept(s *fetchSession) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s != f.current {
		s.unwatch()
	}
}

// unwatch goes by byKey, because a fetch may be reordering the partitions as its connection closes.
func (s *fetchSession) unwatch() {
	if s == nil {
		return
	}
	for _, p := range s.byKey {
		p.watch(nil, s.wake)
	}
}

// watch moves the partition's watch to a log, or ends it if that is nil.
func (p *fetchPartition) watch(l *store.Log, wake chan struct{}) {
	if p.watched == l {
		return
	}
	if p.watched != nil {
		p.watched.Unwatch(wake)
	}
	if l != nil {
		l.Watch(wake)
	}
	p.watched = l
}
