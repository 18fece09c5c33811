package console

import (
	"io"
	"net/http"
	"net/url"
)

// MethodQuery is a GET whose parameters are in its body. It is for the cursors of topics with
// many partitions, which are too long for a request's line.
const MethodQuery = "QUERY"

const maxQueryBytes = 1 << 20

func queryOf(r *http.Request) (url.Values, error) {
	if r.Method != MethodQuery {
		return r.URL.Query(), nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxQueryBytes))
	if err != nil {
		return nil, fail(http.StatusRequestEntityTooLarge, "This request is longer than 1 MiB. Choose one partition.")
	}
	query, _ := url.ParseQuery(string(body)) // As in a URL, what is malformed is left out.
	return query, nil
}
