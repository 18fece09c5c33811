package console

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/lag"
	"github.com/sluice/sluice/internal/reset"
	"github.com/sluice/sluice/internal/typed"
)

// move has its offsets as strings, so that they come back from a browser unrounded.
type move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from,string"`
	To        int64  `json:"to,string"`
	End       int64  `json:"end,string"`
}

// planReset says where a position lies in each partition. resetGroup takes that list, so
// what is stored is what was shown, even if records have arrived since.
func planReset(r *http.Request, admin *kadm.Client) (any, error) {
	query := r.URL.Query()
	to, err := typed.ParsePosition(query.Get("to"), time.Now().UTC())
	if err != nil {
		return nil, fail(http.StatusBadRequest, "%v.", err)
	}
	req := reset.Request{Group: query.Get("name"), To: to, Topics: query["topic"]}
	for word := range strings.FieldsSeq(strings.ReplaceAll(query.Get("partitions"), ",", " ")) {
		partition, err := strconv.ParseUint(word, 10, 31)
		if err != nil {
			return nil, fail(http.StatusBadRequest, "%.100q is not the number of a partition.", word)
		}
		req.Partitions = append(req.Partitions, int32(partition))
	}
	if _, err := describeStoppedGroup(r, admin); err != nil {
		return nil, err
	}

	plan, err := reset.NewPlan(r.Context(), admin, req)
	if _, isMissing := errors.AsType[reset.MissingPartition](err); isMissing {
		return nil, fail(http.StatusNotFound, "%s", sentence(err.Error()))
	}
	if errors.Is(err, reset.ErrNoOffsets) {
		return nil, fail(http.StatusBadRequest, "The group has no offsets, so name a topic.")
	}
	if err != nil {
		return nil, about(err, "topic", query.Get("topic"))
	}
	moves := make([]move, len(plan.Moves))
	for i, m := range plan.Moves {
		moves[i] = move(m)
	}
	return moves, nil
}

func resetGroup(r *http.Request, v Viewer, moves []move) (any, error) {
	plan := reset.Plan{Group: r.URL.Query().Get("name")}
	for _, m := range moves {
		if m.To < 0 {
			return nil, fail(http.StatusBadRequest, "An offset cannot be negative.")
		}
		plan.Moves = append(plan.Moves, reset.Move(m))
	}
	return nil, v.WithAdmin(r.Context(), func(admin *kadm.Client) error {
		group, err := describeStoppedGroup(r, admin)
		if err != nil {
			return err
		}
		plan.IsShare = group.IsShare
		err = plan.Apply(r.Context(), admin)
		if errors.Is(err, reset.ErrActive) {
			return groupIsActive(plan.Group)
		}
		return refusal(err, "", "move all these offsets, which needs the right READ on the group and on each topic")
	})
}

// describeStoppedGroup fails unless the request's group exists, and has no members.
func describeStoppedGroup(r *http.Request, admin *kadm.Client) (*lag.Details, error) {
	name := r.URL.Query().Get("name")
	group, err := lag.Of(r.Context(), admin, name)
	if err == nil && len(group.Members) > 0 {
		err = groupIsActive(name)
	}
	return group, about(err, "group", name)
}

func groupIsActive(name string) error {
	return fail(http.StatusConflict, "The group %.300q is active, so its offsets cannot be moved. Stop its consumers first.", name)
}
