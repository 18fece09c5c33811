package console

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/lag"
)

type group struct {
	Name       string     `json:"name"`
	State      string     `json:"state"`
	Lag        int64      `json:"lag"`
	Members    []member   `json:"members"`
	Partitions []progress `json:"partitions"`
}

type member struct {
	ID       string `json:"id"`
	ClientID string `json:"clientId"`
	Host     string `json:"host"`
}

// progress has -1 for what is unknown.
type progress struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
	Member    string `json:"member"`
}

// groups describes the named groups with their partitions, or the first maxRows without.
func groups(ctx context.Context, admin *kadm.Client, maxRows int, names ...string) (list []group, err error) {
	if len(names) == 0 {
		err = lag.EachGroup(ctx, admin, func(g *lag.Group) bool {
			list = append(list, summaryOf(g))
			return len(list) < maxRows
		})
		return list, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		g, err := describeGroup(ctx, admin, name)
		if err != nil {
			return nil, err
		}
		list = append(list, g)
	}
	return list, nil
}

func summaryOf(g *lag.Group) group {
	summary := group{Name: g.Name, State: g.State, Lag: g.Total(), Members: []member{}, Partitions: []progress{}}
	for _, m := range g.Members {
		summary.Members = append(summary.Members, member{m.ID, m.ClientID, strings.TrimPrefix(m.Host, "/")})
	}
	return summary
}

func describeGroup(ctx context.Context, admin *kadm.Client, name string) (group, error) {
	lags, err := lag.Of(ctx, admin, name)
	l := lags[name]
	if err := cmp.Or(err, l.Error()); err != nil {
		return group{}, err
	}
	if l.State == "Dead" {
		return group{}, kerr.GroupIDNotFound
	}
	g := group{Name: name, State: l.State, Lag: l.Lag.Total(), Members: []member{}, Partitions: progressOf(l.Lag)}
	for _, m := range l.Members {
		g.Members = append(g.Members, member{m.MemberID, m.ClientID, strings.TrimPrefix(m.ClientHost, "/")})
	}
	return g, nil
}

func progressOf(lags kadm.GroupLag) []progress {
	list := []progress{}
	for _, p := range lags.Sorted() {
		described := progress{Topic: p.Topic, Partition: p.Partition, Committed: p.Commit.At, End: p.End.Offset, Lag: p.Lag}
		if p.Member != nil {
			described.Member = p.Member.MemberID
		}
		list = append(list, described)
	}
	return list
}
