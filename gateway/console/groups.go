package console

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/lag"
)

type group struct {
	Name       string     `json:"name"`
	IsShare    bool       `json:"isShare"`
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

// progress has -1 for what is unknown. Member lists several, with commas between, in a share group.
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
			return nil, about(err, "group", name)
		}
		list = append(list, g)
	}
	return list, nil
}

func summaryOf(g *lag.Group) group {
	return group{Name: g.Name, IsShare: g.Type == lag.Share, State: g.State, Lag: g.Total(), Members: membersOf(g.Members), Partitions: []progress{}}
}

func membersOf(members []lag.Member) []member {
	list := []member{}
	for _, m := range members {
		list = append(list, member{m.ID, m.ClientID, strings.TrimPrefix(m.Host, "/")})
	}
	return list
}

func describeGroup(ctx context.Context, admin *kadm.Client, name string) (group, error) {
	d, err := lag.Of(ctx, admin, name)
	if err != nil {
		return group{}, err
	}
	g := group{Name: name, IsShare: d.IsShare, State: d.State, Lag: d.Total(), Members: membersOf(d.Members), Partitions: []progress{}}
	for _, p := range d.Partitions {
		var ids []string
		for _, m := range p.Members {
			ids = append(ids, m.ID)
		}
		g.Partitions = append(g.Partitions, progress{p.Topic, p.Partition, p.Committed, p.End, p.Lag, strings.Join(ids, ", ")})
	}
	return g, nil
}
