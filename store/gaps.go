package store

import "github.com/sluice/sluice/internal/gap"

// Gaps returns the offsets that the log has skipped, as far back as it remembers.
func (l *Log) Gaps() (gaps []gap.Range) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, start := range l.epochs {
		if start.gap {
			gaps = append(gaps, gap.Range{Start: start.offset, End: gap.End(start.epoch)})
		}
	}
	return gaps
}
