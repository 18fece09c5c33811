package schemas

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// The archive is a data directory that the first release wrote, when it kept texts as they
// were sent. Beside it are the requests that it was sent, and what it answered. Among them
// are texts that it told apart and Confluent's registry does not, and the other way round.
func TestSchemasOfTheFirstReleaseKeepTheirIDs(t *testing.T) {
	var earlier []struct {
		Subject, Text string
		Request       json.RawMessage
		ID, Version   int
	}
	must(0, json.Unmarshal(must(os.ReadFile("testdata/first-release.json")), &earlier))
	data := t.TempDir()
	must(exec.Command("tar", "-xzf", "testdata/first-release.tar.gz", "-C", data).CombinedOutput())
	s := harness.Start(t, harness.Options{Args: []string{"--data-dir", data}})
	for start := range 2 {
		for i, e := range earlier {
			request, found := string(e.Request), fmt.Sprintf(`{"id":%d,"version":%d}`, e.ID, e.Version)
			converse(t, s, []step{
				{"POST /subjects/" + e.Subject, request, found},
				{"POST /subjects/" + e.Subject + "?normalize=true", request, found},
				{"POST /subjects/" + e.Subject + "/versions", request, found},
				{fmt.Sprintf("POST /subjects/copy-%d-%d/versions", start, i), request, fmt.Sprintf(`{"id":%d}`, e.ID)},
			})
			// A descriptor has always been served as whatever .proto file the printer makes of it.
			if e.Subject != "descriptor" {
				converse(t, s, []step{{fmt.Sprint("GET /schemas/ids/", e.ID), "", body(e.Text, "")}})
			}
		}
		const canonicalF = `{"type":"fixed","name":"F","size":1}`
		converse(t, s, []step{
			{"GET /subjects/f/versions/1", "", `{"guid":"` + guidOf(canonicalF) + `"}`},
			{"GET /schemas/guids/" + guidOf(canonicalF) + "/ids", "", `[{"context":".","id":8}]`},
			{"POST /subjects/user", body(`[`+canonicalF+`,{"type":"fixed","name":"G","size":1}]`, ""), `{"id":10}`},
			{"POST /subjects/descriptor", body(send(t, s, "GET /schemas/ids/7/schema", ""), asProtobuf), `{"id":7}`},
			{"GET /config/full", "", `{"compatibilityLevel":"FULL"}`},
			{"POST /subjects/new/versions", body(`"bytes"`, ""), `{"id":12}`},
		})
		s.Crash(t)
	}
}
