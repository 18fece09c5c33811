package schemas

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// confluent answers what an import asks as Confluent's registry does: over TLS, for
// one login, in short pages, and without saying which versions are deleted.
type confluent struct {
	versions []held
	configs  map[string]string
	// maxID is the default context's.
	maxID int
	// unlisted is how many versions the list of schemas leaves off its end.
	unlisted int
	// onListing, if set, runs before each page of schemas.
	onListing func()
}

// held is a version. Its body is as for registering.
type held struct {
	subject     string
	version, id int
	body        string
	deleted     bool
}

func (h held) document() map[string]any {
	d := map[string]any{"subject": h.subject, "version": h.version, "id": h.id}
	return must(d, json.Unmarshal([]byte(h.body), &d))
}

func (h held) context() string {
	if !strings.HasPrefix(h.subject, ":.") {
		return ""
	}
	return h.subject[:strings.LastIndex(h.subject, ":")+1]
}

func answerPage[T any](w http.ResponseWriter, r *http.Request, all []T) {
	const longestPage = 2
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	rest := all[min(offset, len(all)):]
	_ = json.NewEncoder(w).Encode(append([]T{}, rest[:min(len(rest), longestPage)]...))
}

func (c *confluent) routes() *http.ServeMux {
	names := func(of func(held) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			found := map[string]bool{}
			for _, h := range c.versions {
				found[of(h)] = true
			}
			answerPage(w, r, slices.Sorted(maps.Keys(found)))
		}
	}
	config := func(w http.ResponseWriter, r *http.Request) {
		scope := r.PathValue("scope")
		own, ok := c.configs[scope]
		switch {
		case ok:
			_, _ = w.Write([]byte(own))
		case scope == ":.__GLOBAL:" || r.FormValue("defaultToGlobal") == "true":
			_, _ = w.Write([]byte(`{"compatibilityLevel":"BACKWARD"}`))
		default:
			http.Error(w, `{"error_code":40408,"message":"none"}`, http.StatusNotFound)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /config", config)
	mux.HandleFunc("GET /config/{scope}", config)
	mux.HandleFunc("GET /subjects", names(func(h held) string { return h.subject }))
	mux.HandleFunc("GET /contexts", names(func(h held) string { return "." + strings.Trim(h.context(), ":.") }))
	mux.HandleFunc("GET /schemas", func(w http.ResponseWriter, r *http.Request) {
		if c.onListing != nil {
			c.onListing()
		}
		var listed []any
		for _, h := range c.versions {
			if h.context() == r.FormValue("subjectPrefix") && (!h.deleted || r.FormValue("deleted") == "true") {
				listed = append(listed, h.document())
			}
		}
		answerPage(w, r, listed[:len(listed)-c.unlisted])
	})
	mux.HandleFunc("GET /subjects/{subject}/versions", func(w http.ResponseWriter, r *http.Request) {
		var numbers []int
		for _, h := range c.versions {
			if h.subject == r.PathValue("subject") && (!h.deleted || r.FormValue("deleted") == "true") {
				numbers = append(numbers, h.version)
			}
		}
		answerPage(w, r, numbers)
	})
	mux.HandleFunc("GET /schemas/ids/{id}", func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(c.versions, func(h held) bool {
			return strconv.Itoa(h.id) == r.PathValue("id") && h.context() == r.FormValue("subject")
		})
		d := c.versions[i].document()
		if r.FormValue("fetchMaxId") == "true" && r.FormValue("subject") == "" {
			d["maxId"] = c.maxID
		}
		_ = json.NewEncoder(w).Encode(d)
	})
	return mux
}

// start returns the arguments of an import from it, which also needs the password.
func (c *confluent) start(t *testing.T) []string {
	routes := c.routes()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); (user != "mover" || given != password) && r.Header.Get("Authorization") != "Bearer "+password {
			http.Error(w, `{"error_code":401,"message":"Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	// One test does not trust it, which it would log.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(0, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return []string{"schema", "import", "--from", server.URL, "--from-tls-ca", authority}
}
