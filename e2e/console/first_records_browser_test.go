//go:build interop

package console

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/serializers"
)

// withoutLogins gives check an empty server on each engine.
func withoutLogins(t *testing.T, check func(t *testing.T, s *harness.Server)) {
	t.Run("embedded", func(t *testing.T) { check(t, harness.Start(t, harness.Options{})) })
	t.Run("upstream", func(t *testing.T) {
		check(t, harness.Start(t, harness.Options{Args: []string{"--upstream", fakeCluster(t)}}))
	})
}

func TestAnEmptyServerInBrowser(t *testing.T) {
	withoutLogins(t, func(t *testing.T, s *harness.Server) {
		b := openBrowser(t, s)
		b.open("topics")
		b.shows("There are no topics yet", "kcat -P -t greetings -b "+s.Addr, "!you may see")
		b.photograph("empty")
		create := result(b, chromedp.Evaluate[string](`document.querySelectorAll(".command code")[1].innerText`))
		if got := harness.Run(t, s.Command(t, nil, strings.Fields(create)[1:]...), ""); got.Code != 0 {
			t.Fatalf("%s: %+v", create, got)
		}
		b.shows("1 topic", "!no topics")
	})
}

// The drivers cannot log in, so logins are turned on once they have written.
func TestConfluentsRecordsInBrowser(t *testing.T) {
	withoutLogins(t, func(t *testing.T, server *harness.Server) {
		labels := writeWithSerializers(t, server)
		server.Options.Env = []string{"SLUICE_ADMIN_PASSWORD=" + password}
		server.Restart(t)
		s := site{server, t}
		s.admin("", "user set reader")
		for topic := range labels {
			s.admin("", "acl add reader --operation read --topic "+topic)
		}

		b := s.browse("reader")
		for topic, label := range labels {
			b.open("topic?name=" + topic)
			b.shows(label+" v1", `: "Oslo"`, "!Not decoded")
			path := "address.city"
			if topic == "go-protobuf" {
				path = "test_messsage.test_string" // The message is one of Confluent's own.
			}
			b.open("topic?tab=search&in=field&match=is&text=Oslo&path=" + path + "&name=" + topic)
			b.shows("Done:", `: "Oslo"`)
			b.click(label + " v1")
			b.shows(topic+"-value", "Language "+label)
			b.photograph("schema-" + topic)
		}
	})
}

// writeWithSerializers fills a topic for each client and schema language, and returns each topic's language.
func writeWithSerializers(t *testing.T, s *harness.Server) map[string]string {
	labels := map[string]string{}
	for i, client := range serializers.Clients {
		driver, err := serializers.Install(t.Context(), client)
		if err != nil {
			t.Fatal(err)
		}
		for j, label := range []string{"Avro", "JSON Schema", "Protobuf"} {
			// Each client and each language gets both places for the id.
			language, idPlace := strings.ToLower(strings.Fields(label)[0]), []string{"payload", "header"}[(i+j)%2]
			topic := client + "-" + language
			s.CreateTopic(t, topic, 1)
			if printed, err := driver.Command(harness.Context(t), s.Addr, "http://"+s.HTTPAddr, topic, language, idPlace).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", topic, err, printed)
			}
			labels[topic] = label
		}
	}
	return labels
}
