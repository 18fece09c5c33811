package upstream

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// rules allow what starts with "+prefix" and is named by "=name", but not what starts with "-prefix".
type rules []string

func (r rules) allows(topic string) bool {
	covers := func(sign string) bool {
		return slices.ContainsFunc(r, func(rule string) bool { return rule[:1] == sign && strings.HasPrefix(topic, rule[1:]) })
	}
	return (covers("+") || slices.Contains(r, "="+topic)) && !covers("-")
}

func (r rules) narrow(pattern string) (string, bool) {
	return narrowRegex(pattern, slices.Sorted(slices.Values(mapped(r, func(rule string) string { return rule[1:] }))), r.allows, 1<<15)
}

func TestNarrowedRegexesAreShort(t *testing.T) {
	for pattern, want := range map[string]string{
		`^p-.*`:          `p-(?:.)*`,
		`(?P<n>a|bc)\d+`: `a(?:[0-9])+|bc(?:[0-9])+`,
		`x.*`:            noTopic,
	} {
		if got, ok := (rules{"+", "-x"}).narrow(pattern); got != want || !ok {
			t.Errorf("%s became %s (%v), not %s", pattern, got, ok, want)
		}
	}
}

func TestANarrowedRegexMatchesWhatIsAllowedOfTheOriginal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	name := func(longest int) (s string) {
		for range 1 + random.IntN(longest) {
			s += pick("a", "a", "b", "B", ".", "-")
		}
		return s
	}
	var regex func(depth int) string
	regex = func(depth int) string {
		if depth == 0 {
			return pick("a", "b", "ab", `\.`, "-", ".", ".*", ".*", "[ab]", "[^a]", `\w`, "(?i:ab)", "^", "$", `\b`, `\B`, "(?:^{0})", "")
		}
		a, b := regex(depth-1), regex(random.IntN(depth))
		return pick(a+b, a+b, "("+a+"|"+b+")", "(?:"+a+")"+pick("*", "+", "?", "*?", "{2}", "{1,2}")+b)
	}
	matched := 0
	for range 300 {
		pattern, r := regex(3), rules{pick("+", "+", "+a", "=b")}
		for range random.IntN(5) {
			r = append(r, pick("+", "=", "-")+name(3))
		}
		narrowed, ok := r.narrow(pattern)
		if !ok {
			t.Fatalf("%s under %v was too much", pattern, r)
		}
		original, rewritten := regexp.MustCompile("^(?:"+pattern+")$"), regexp.MustCompile("^(?:"+narrowed+")$")
		for range 60 {
			topic := name(5)
			want := original.MatchString(topic) && r.allows(topic)
			if rewritten.MatchString(topic) != want {
				t.Fatalf("%s under %v became %s, which is wrong about %q", pattern, r, narrowed, topic)
			}
			if want {
				matched++
			}
		}
	}
	if matched < 1500 {
		t.Errorf("only %d names matched", matched)
	}
}

func TestNarrowingGivesUpOnWhatGrowsTooLarge(t *testing.T) {
	r := rules{"+", "-" + strings.Repeat("ab", 100)}
	if narrowed, ok := r.narrow(strings.Repeat(`.{0,1000}`, 100)); ok {
		t.Errorf("got %d bytes", len(narrowed))
	}
}
