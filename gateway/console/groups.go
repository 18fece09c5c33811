package console

import (
	"context"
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

// groups describes the named groups with their partitions, or all without.
func groups(ctx context.Context, admin *kadm.Client, names ...string) (list []group, err error) {
	var lags kadm.DescribedGroupLags
	if len(names) == 0 {
		lags, err = lag.Visible(ctx, admin)
	} else {
		lags, err = lag.Of(ctx, admin, names...)
	}
	if err != nil {
		return nil, err
	}
	for _, l := range lags.Sorted() {
		g := group{Name: l.Group, State: l.State, Lag: l.Lag.Total(), Members: []member{}, Partitions: []progress{}}
		for _, m := range l.Members {
			g.Members = append(g.Members, member{m.MemberID, m.ClientID, strings.TrimPrefix(m.ClientHost, "/")})
		}
		if len(names) > 0 {
			if err := l.Error(); err != nil {
				return nil, err
			} else if l.State == "Dead" {
				return nil, kerr.GroupIDNotFound
			}
			g.Partitions = progressOf(l.Lag)
		}
		list = append(list, g)
	}
	return list, nil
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
