package settings

import (
	"testing"
	"time"
)

func TestStartPositionsAreJavasDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"latest": 0, "earliest": Earliest, "by_duration:PT30M": 30 * time.Minute, "by_duration:p1dt1h-1m0,5s": 25*time.Hour - time.Minute + time.Second/2,
		"by_duration:P999999999D": Earliest, "by_duration:PT0S": 0,
	} {
		if got, ok := parseStart(text); !ok || got != want {
			t.Errorf("%s gave %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "none", "Latest", "by_duration", "by_duration:", "by_duration:P", "by_duration:P1DT", "by_duration:P1M", "by_duration:-PT1H", "by_duration:1h"} {
		if _, ok := parseStart(text); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}
