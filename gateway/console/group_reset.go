package console

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/lag"
	"github.com/sluice/sluice/internal/offsets"
	"github.com/sluice/sluice/internal/typed"
)

// planReset says where a position lies in each partition. resetGroup takes that list, so
// what is stored is what was shown, even if records have arrived since.
func planReset(r *http.Request, v Viewer) (any, error) {
	var moves []move
	err := v.WithAdmin(r.Context(), func(admin *kadm.Client) (err error) {
		moves, err = requestedMoves(r, admin)
		return err
	})
	// The server would make the other moves, and leave the group half moved.
	for _, m := range moves {
		if !v.May(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, m.Topic) {
			return nil, fail(http.StatusForbidden, "You may not move offsets in the topic %q, which needs the right READ on it.", m.Topic)
		}
	}
	return moves, err
}

func requestedMoves(r *http.Request, admin *kadm.Client) ([]move, error) {
	query := r.URL.Query()
	to, err := typed.ParsePosition(query.Get("to"), time.Now().UTC())
	if err != nil {
		return nil, fail(http.StatusBadRequest, "%v.", err)
	}
	group, err := stoppedGroup(r, admin)
	if err != nil {
		return nil, err
	}
	current, err := group.Read(r.Context(), admin)
	if err != nil {
		return nil, about(err, "group", group.Name)
	}
	topics := query["topic"]
	if len(topics) == 0 {
		topics = current.TopicsSet().Topics()
	}
	if len(topics) == 0 {
		return nil, fail(http.StatusBadRequest, "The group has no offsets, so name a topic.")
	}
	moves, err := movesTo(r.Context(), admin, to, topics, current)
	if err != nil {
		return nil, about(err, "topic", strings.Join(topics, " or "))
	}
	if len(moves) == 0 {
		return nil, fail(http.StatusBadRequest, "The group has no offsets there to count from.")
	}
	return inPartitions(moves, query.Get("partitions"))
}

// inPartitions keeps the moves in a list of partitions such as "0, 3", or all if that is empty.
func inPartitions(moves []move, list string) ([]move, error) {
	var chosen []int32
	for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		partition, err := strconv.ParseUint(word, 10, 31)
		if err != nil {
			return nil, fail(http.StatusBadRequest, "%.100q is not the number of a partition.", word)
		}
		if !slices.ContainsFunc(moves, func(m move) bool { return m.Partition == int32(partition) }) {
			return nil, fail(http.StatusNotFound, "There is no partition %d in which the group can be moved so.", partition)
		}
		chosen = append(chosen, int32(partition))
	}
	return slices.DeleteFunc(moves, func(m move) bool { return len(chosen) > 0 && !slices.Contains(chosen, m.Partition) }), nil
}

func resetGroup(r *http.Request, v Viewer, moves []move) (any, error) {
	var to kadm.Offsets
	for _, m := range moves {
		if m.To < 0 {
			return nil, fail(http.StatusBadRequest, "An offset cannot be negative.")
		}
		to.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	return nil, v.WithAdmin(r.Context(), func(admin *kadm.Client) error {
		group, err := stoppedGroup(r, admin)
		if err != nil {
			return err
		}
		err = group.Move(r.Context(), admin, to)
		if offsets.HasMembers(err) {
			return groupIsActive(group.Name)
		}
		return refusal(err, "", "move all these offsets, which needs the right READ on the group and on each topic")
	})
}

// stoppedGroup fails unless the request's group exists, and has no members.
func stoppedGroup(r *http.Request, admin *kadm.Client) (offsets.Group, error) {
	name := r.URL.Query().Get("name")
	details, err := lag.Of(r.Context(), admin, name)
	if err != nil {
		return offsets.Group{}, about(err, "group", name)
	}
	if len(details.Members) > 0 {
		return offsets.Group{}, groupIsActive(name)
	}
	return offsets.Group{Name: name, IsShare: details.IsShare}, nil
}

func groupIsActive(name string) error {
	return fail(http.StatusConflict, "The group %.300q is active, so its offsets cannot be moved. Stop its consumers first.", name)
}
