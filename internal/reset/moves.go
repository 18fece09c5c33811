package reset

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/typed"
)

// moves finds the position in each of the partitions.
func moves(ctx context.Context, admin *kadm.Client, r Request, current kadm.Offsets) (list []Move, _ error) {
	starts, startErr := admin.ListStartOffsets(ctx, r.Topics...)
	ends, endErr := admin.ListEndOffsets(ctx, r.Topics...)
	if err := cmp.Or(startErr, starts.Error(), endErr, ends.Error()); err != nil {
		return nil, err
	}
	var atTime kadm.ListedOffsets
	if r.To.Kind == typed.Time {
		var err error
		atTime, err = admin.ListOffsetsAfterMilli(ctx, r.To.At.UnixMilli(), r.Topics...)
		if err := cmp.Or(err, atTime.Error()); err != nil {
			return nil, err
		}
	}
	starts.Each(func(start kadm.ListedOffset) {
		if len(r.Partitions) > 0 && !slices.Contains(r.Partitions, start.Partition) {
			return
		}
		m := Move{Topic: start.Topic, Partition: start.Partition, From: -1, End: ends[start.Topic][start.Partition].Offset}
		if from, ok := current.Lookup(m.Topic, m.Partition); ok {
			m.From = from.At
		}
		m.To = max(min(m.target(r.To, atTime[m.Topic][m.Partition].Offset), m.End), start.Offset)
		list = append(list, m)
	})
	slices.SortFunc(list, func(a, b Move) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return list, nil
}

// target may lie outside the partition's records.
func (m Move) target(to typed.Position, atTime int64) int64 {
	from := m.From
	if from < 0 {
		from = m.End
	}
	switch to.Kind {
	case typed.First:
		return 0
	case typed.Offset:
		return to.N
	case typed.Back:
		return from - to.N
	case typed.Forward:
		return from + min(to.N, m.End-from)
	case typed.Time:
		return atTime
	default:
		return m.End
	}
}
