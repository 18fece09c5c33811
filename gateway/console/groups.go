package console

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/lag"
)

type groupSummary struct {
	Name    string `json:"name"`
	IsShare bool   `json:"isShare"`
	State   string `json:"state"`
	Lag     int64  `json:"lag"`
	Members int    `json:"members"`
}

// listGroups measures the lag of only the groups on the page. The type is "share", "consumer" or "" for both.
func listGroups(r *http.Request, v Viewer) (body any, err error) {
	err = v.WithAdmin(r.Context(), func(admin *kadm.Client) error {
		listed, err := lag.ListGroups(r.Context(), admin)
		if err != nil {
			return err
		}
		wanted := r.URL.Query().Get("type")
		maps.DeleteFunc(listed, func(name string, g kadm.ListedGroup) bool {
			isOtherType := wanted != "" && strings.EqualFold(g.GroupType, lag.Share) != (wanted == lag.Share)
			return isOtherType || !v.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, name)
		})
		page := pageOf(r, listed.Sorted(), func(g kadm.ListedGroup) string { return g.Group })
		shown := kadm.ListedGroups{}
		for _, g := range page.Rows {
			shown[g.Group] = g
		}
		var rows []groupSummary
		err = lag.EachListedGroup(r.Context(), admin, shown, func(g *lag.Group) bool {
			rows = append(rows, groupSummary{g.Name, g.Type == lag.Share, g.State, g.Total(), len(g.Members)})
			return true
		})
		// Those that consume a topic which the user may not see are left out.
		page.Total -= len(shown) - len(rows)
		page.Unfiltered -= len(shown) - len(rows)
		body = withRows(page, rows)
		return err
	})
	return body, err
}

// withGroup gives answer the group that the request names.
func withGroup(answer func(*http.Request, Viewer, *lag.Details) any) handler {
	return func(r *http.Request, v Viewer) (body any, err error) {
		name := r.URL.Query().Get("name")
		err = v.WithAdmin(r.Context(), func(admin *kadm.Client) error {
			details, err := lag.Of(r.Context(), admin, name)
			if err == nil {
				body = answer(r, v, details)
			}
			return err
		})
		return body, about(err, "group", name)
	}
}

type group struct {
	groupSummary
	Topics   []string `json:"topics"`
	MayReset bool     `json:"mayReset"`
}

func describeGroup(r *http.Request, v Viewer, d *lag.Details) any {
	name, topics := r.URL.Query().Get("name"), []string{}
	for _, p := range d.Partitions {
		topics = append(topics, p.Topic)
	}
	summary := groupSummary{name, d.IsShare, d.State, d.Total(), len(d.Members)}
	return group{summary, slices.Compact(topics), v.May(kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, name)}
}

// progress has -1 for what is unknown. Only a share group gives a partition to several members.
type progress struct {
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Committed int64    `json:"committed"`
	End       int64    `json:"end"`
	Lag       int64    `json:"lag"`
	ClientIDs []string `json:"clientIds"`
}

func listGroupOffsets(r *http.Request, _ Viewer, d *lag.Details) any {
	var rows []progress
	for _, p := range d.Partitions {
		row := progress{p.Topic, p.Partition, p.Committed, p.End, p.Lag, []string{}}
		for _, m := range p.Members {
			row.ClientIDs = append(row.ClientIDs, m.ClientID)
		}
		rows = append(rows, row)
	}
	return pageOf(r, rows, func(p progress) string { return p.Topic + " " + strings.Join(p.ClientIDs, " ") })
}

type member struct {
	ID         string `json:"id"`
	ClientID   string `json:"clientId"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
}

func listGroupMembers(r *http.Request, _ Viewer, d *lag.Details) any {
	assigned := map[string]int{}
	for _, p := range d.Partitions {
		for _, m := range p.Members {
			assigned[m.ID]++
		}
	}
	var rows []member
	for _, m := range d.Members {
		rows = append(rows, member{m.ID, m.ClientID, strings.TrimPrefix(m.Host, "/"), assigned[m.ID]})
	}
	slices.SortFunc(rows, func(a, b member) int { return strings.Compare(a.ID, b.ID) })
	return pageOf(r, rows, func(m member) string { return m.ID + " " + m.ClientID + " " + m.Host })
}
