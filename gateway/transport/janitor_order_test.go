package transport

import (
	"slices"
	"testing"
)

func TestWhoIsClosedForMemory(t *testing.T) {
	throttled, stalled := hoarder{bytes: 1, throttled: true}, hoarder{bytes: 2}
	greedy, modest := hoarder{bytes: 3, arriving: 8, awaiting: true}, hoarder{bytes: 3, arriving: 4, awaiting: true}
	got := closable([]hoarder{modest, greedy, stalled, throttled})
	if want := []hoarder{throttled, stalled, greedy}; !slices.Equal(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
