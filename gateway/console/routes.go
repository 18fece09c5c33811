package console

import (
	"math"
	"net/http"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
)

// handler returns what is sent as JSON. A nil body is a 204, and an http.Handler writes itself.
type handler func(*http.Request, Viewer) (body any, err error)

// routes lists what is under /console/api/.
func routes() map[string]handler {
	return map[string]handler{
		"GET topics":   withAdmin(listTopics),
		"GET topic":    withAdmin(describeTopic),
		"GET address":  func(r *http.Request, v Viewer) (any, error) { return v.Address(r), nil },
		"GET records":  withTopic(listRecords),
		"GET tail":     withTopic(tailRecords),
		"GET search":   withTopic(searchRecords),
		"GET record":   withTopic(showRecord),
		"GET download": withTopic(downloadRecord),
		"GET schemas":  listSubjects,
		"GET schema":   describeSubject,

		"GET activity": func(_ *http.Request, v Viewer) (any, error) { return v.Activity() },
		"GET clients":  func(_ *http.Request, v Viewer) (any, error) { return v.Clients() },
		"GET quotas":   func(_ *http.Request, v Viewer) (any, error) { return v.Quotas() },
		"GET groups": withAdmin(func(r *http.Request, admin *kadm.Client) (any, error) {
			maxRows, err := strconv.Atoi(r.URL.Query().Get("limit"))
			if err != nil || maxRows < 1 {
				maxRows = math.MaxInt
			}
			return groups(r.Context(), admin, maxRows, r.URL.Query()["name"]...)
		}),
	}
}

// withAdmin gives answer an admin client that has the viewer's rights.
func withAdmin(answer func(*http.Request, *kadm.Client) (any, error)) handler {
	return func(r *http.Request, v Viewer) (body any, err error) {
		err = v.WithAdmin(r.Context(), func(admin *kadm.Client) (err error) {
			body, err = answer(r, admin)
			return err
		})
		return body, err
	}
}
