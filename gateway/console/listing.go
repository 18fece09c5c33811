package console

import (
	"net/http"
	"strconv"
	"strings"
)

const pageRows = 50

// listing is one page of a long list.
type listing[T any] struct {
	Rows []T `json:"rows"`
	// Total counts the items that pass the filter, and Unfiltered all of them.
	Total      int `json:"total"`
	Unfiltered int `json:"unfiltered"`
	// Page counts from 1.
	Page     int `json:"page"`
	PageRows int `json:"pageRows"`
}

// pageOf keeps the items whose text contains the request's filter, in any letter case, and of
// those the request's page. A page past the end is the last, since lists shrink while they are read.
func pageOf[T any](r *http.Request, items []T, textOf func(T) string) listing[T] {
	filter := strings.ToLower(strings.TrimSpace(r.URL.Query().Get("filter")))
	kept := []T{}
	for _, item := range items {
		if strings.Contains(strings.ToLower(textOf(item)), filter) {
			kept = append(kept, item)
		}
	}
	page, _ := strconv.Atoi(r.URL.Query().Get("page")) // What is no number is the first page.
	lastPage := (len(kept) + pageRows - 1) / pageRows
	page = max(min(page, lastPage), 1)
	rows := kept[(page-1)*pageRows : min(page*pageRows, len(kept))]
	return listing[T]{rows, len(kept), len(items), page, pageRows}
}

// withRows returns the same page with other rows, for a list whose items are described only once they are chosen.
func withRows[T, R any](l listing[T], rows []R) listing[R] {
	return listing[R]{append([]R{}, rows...), l.Total, l.Unfiltered, l.Page, l.PageRows}
}
