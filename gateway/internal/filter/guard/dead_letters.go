package guard

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// alterConfigs also asks for Write on a dead-letter topic, since the server will write
// there for whoever names it. Kafka asks only for the right to the group.
func (c check) alterConfigs() {
	named := map[int][]string{}
	api.DeadLetterTopics(c.request.Body, func(resource int, value *string) { named[resource] = append(named[resource], *value) })
	resource := -1
	s := c.row.Split(c.request.Body, func(name api.Name) api.Refusal {
		resource++
		why := refusal(c.named(alterConfigs, name))
		for _, value := range named[resource] {
			if why.Code == 0 {
				why = c.judgeDeadLetterTopic(value)
			}
		}
		return why
	})
	passRestAndAmend(c, s, func(kmsg.Response) {})
}

func (c check) judgeDeadLetterTopic(value string) api.Refusal {
	topic, allowed := api.DeadLetterTopic(value)
	if !allowed {
		return api.Refusal{Code: kerr.InvalidConfig.Code, Message: new(api.DeadLetterConfig + ` must not start with "__"`)}
	}
	if topic == "" || c.topic(write, topic) == 0 {
		return api.Refusal{}
	}
	return api.Refusal{Code: kerr.TopicAuthorizationFailed.Code, Message: new("naming a dead-letter topic takes the right to write to it")}
}
