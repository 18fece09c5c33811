package console

import (
	"net/http"

	"github.com/twmb/franz-go/pkg/kadm"
)

// handler returns what is sent as JSON. A nil body is a 204, and an http.Handler writes itself.
type handler func(*http.Request, Viewer) (body any, err error)

// routes lists what is under /console/api/.
func routes() map[string]handler {
	return map[string]handler{
		"GET topics":     withAdmin(listTopics),
		"GET topic":      withAdmin(describeTopic),
		"GET partitions": withAdmin(listPartitions),
		"GET address":    func(r *http.Request, v Viewer) (any, error) { return v.Address(r), nil },
		"GET records":    withTopic(listRecords),
		"GET tail":       withTopic(tailRecords),
		"GET search":     withTopic(searchRecords),
		"GET record":     withTopic(showRecord),
		"GET download":   withTopic(downloadRecord),
		"GET schemas":    listSubjects,
		"GET schema":     describeSubject,

		"QUERY records": withTopic(listRecords),
		"QUERY tail":    withTopic(tailRecords),
		"QUERY search":  withTopic(searchRecords),

		"GET topic/rights":  topicRights,
		"GET topic/configs": withAdmin(listTopicConfigs),
		"PUT topic/configs": withBody(alterTopicConfigs),
		"POST topics":       withBody(createTopic),
		"DELETE topic":      withAdmin(deleteTopic),
		"POST records":      withBody(writeRecord),

		"GET groups":        listGroups,
		"GET group":         withGroup(describeGroup),
		"GET group/offsets": withGroup(listGroupOffsets),
		"GET group/members": withGroup(listGroupMembers),
		"GET group/reset":   planReset,
		"PUT group/offsets": withBody(resetGroup),

		"GET activity":       activity,
		"GET clients":        listClients,
		"GET quotas":         listQuotas,
		"GET limits":         listLimits,
		"GET tenants":        listTenants,
		"GET tenant":         describeTenant,
		"GET tenant/members": listMembers,
		"GET audit":          readAudit,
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
