package upstream

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// print returns a regex for each tail, in a form that may follow another.
func (n *narrowing) print(tails []*tail) (regexes []string) {
	for _, t := range tails {
		var b strings.Builder
		for ; t != nil; t = t.rest {
			n.write(&b, t.first)
		}
		regexes = append(regexes, b.String())
	}
	slices.Sort(regexes)
	return slices.Compact(regexes)
}

var repeats = map[syntax.Op]string{syntax.OpStar: "*", syntax.OpPlus: "+", syntax.OpQuest: "?"}

// write leaves only single parts to Regexp.String, which unbalances its brackets where
// a part is used twice, as Simplify does.
func (n *narrowing) write(b *strings.Builder, re *syntax.Regexp) {
	n.steps += 1 + len(re.Rune)
	switch {
	case n.exhausted():
	case re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL:
		b.WriteString(".") // No name has a line break.
	case len(re.Sub) == 0:
		b.WriteString(re.String())
	case re.Op == syntax.OpConcat:
		for _, sub := range re.Sub {
			n.write(b, sub)
		}
	default:
		opening := "(?:"
		for _, sub := range re.Sub {
			b.WriteString(opening)
			n.write(b, sub)
			opening = "|"
		}
		b.WriteString(")" + repeats[re.Op])
	}
}

// anyOf returns the regex for one of some sorted characters.
func anyOf(characters string) string {
	if len(characters) == 1 {
		return regexp.QuoteMeta(characters)
	}
	class := syntax.Regexp{Op: syntax.OpCharClass}
	for _, c := range characters {
		if n := len(class.Rune); n > 0 && class.Rune[n-1] == c-1 {
			class.Rune[n-1] = c
		} else {
			class.Rune = append(class.Rune, c, c)
		}
	}
	return class.String()
}
