package heap

import "testing"

func TestOnlyASmallHeapGetsMoreGarbageThanUsual(t *testing.T) {
	for live := int64(leastHeap); live < 1<<32; live += live / 7 {
		extra := live * int64(percentFor(live)-100) / 100
		if extra < 0 || extra > extraGarbage || live <= extraGarbage && extra < extraGarbage/2 {
			t.Errorf("with %d bytes live, %d more of garbage are allowed", live, extra)
		}
	}
}
