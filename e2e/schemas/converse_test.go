package schemas

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// step is a request, as "METHOD path", its body, and what the answer must be:
// a success, or "!", the error code and then words of the message. Of an object,
// only the fields that are named count, and a null one must be absent.
type step = [3]string

func send(t *testing.T, s *harness.Server, request, body string, prepare ...func(*http.Request)) string {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(t.Context(), method, "http://"+s.HTTPAddr+path, strings.NewReader(body)))
	for _, p := range prepare {
		p(req)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer := must(io.ReadAll(resp.Body))
	if resp.StatusCode < http.StatusMultipleChoices {
		return strings.TrimSpace(string(answer))
	}
	var refusal struct {
		Code    json.Number `json:"error_code"`
		Message string
	}
	if json.Unmarshal(answer, &refusal) != nil || !strings.HasPrefix(string(refusal.Code), resp.Status[:3]) {
		t.Fatalf("%s: status %s with %s", request, resp.Status, answer)
	}
	return "!" + string(refusal.Code) + " " + refusal.Message + resp.Header.Get("WWW-Authenticate")
}

func converse(t *testing.T, s *harness.Server, steps []step, prepare ...func(*http.Request)) {
	t.Helper()
	for i, step := range steps {
		got, want := send(t, s, step[0], step[1], prepare...), step[2]
		code, words, _ := strings.Cut(want, " ")
		refused := strings.HasPrefix(want, "!") && strings.HasPrefix(got, code+" ") && strings.Contains(got, words)
		var gotValue, wantValue any
		parsed := json.Unmarshal([]byte(got), &gotValue) == nil && json.Unmarshal([]byte(want), &wantValue) == nil
		if got != want && !refused && (!parsed || !covers(gotValue, wantValue)) {
			t.Fatalf("step %d, %s %.200s:\n got %.500s\nwant %s", i, step[0], step[1], got, want)
		}
	}
}

func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		for name, value := range want {
			ok = ok && covers(fields[name], value)
		}
		return ok
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(items, want, covers)
	}
	return got == want
}

func body(schema, more string) string {
	return `{"schema":` + string(must(json.Marshal(schema))) + more + `}`
}
