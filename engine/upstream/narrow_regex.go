package upstream

// A cluster matches a regex with the gateway's rights. RE2 cannot say "and only the names
// that this client may describe", so the client's regex is rewritten into one that does.
//
// Rights change only at a few names and prefixes, the boundaries. The rewriting follows
// those a character at a time, and keeps what the regex must still match after each
// (its derivative). Once a name has left all boundaries, its rights are settled: the rest
// of the regex is written out if they allow it, and otherwise dropped. For a client that
// may describe "a" and what starts with "bc", `.*x` becomes the equal of `bc.*x`.

import (
	"regexp/syntax"
	"slices"
	"strings"
)

const (
	topicAlphabet = "-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"
	// noTopic matches no topic's name.
	noTopic = "/"
	// narrowingSteps bounds the work, which the client's regex and the ACLs decide.
	narrowingSteps = 500_000
	// startOfName stands for the character before the first, and for that after the last.
	startOfName = -1
)

// tail is a sequence of expressions that remains to be matched. Nil matches the empty text.
// Equal tails are one pointer.
type tail struct {
	first *syntax.Regexp
	rest  *tail
}

type narrowing struct {
	allowed  func(topic string) bool
	maxBytes int
	steps    int
	tails    map[tail]*tail
	// parts has the pieces that an expression has been split into.
	parts map[*syntax.Regexp][]*syntax.Regexp
}

// narrowRegex returns a regex for the topics that match pattern and are allowed. It reports
// false if that is too much work, or longer than maxBytes. boundaries is sorted.
func narrowRegex(pattern string, boundaries []string, allowed func(string) bool, maxBytes int) (string, bool) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return "", false
	}
	n := &narrowing{allowed: allowed, maxBytes: maxBytes, tails: map[tail]*tail{}, parts: map[*syntax.Regexp][]*syntax.Regexp{}}
	narrowed := n.after("", []*tail{n.join(withoutCaptures(parsed).Simplify(), nil)}, boundaries)
	if narrowed == nil {
		narrowed = []string{noTopic}
	}
	regex := strings.Join(narrowed, "|")
	return regex, !n.exhausted() && len(regex) <= maxBytes
}

// withoutCaptures is needed because a group is written out many times, and its name may be used once.
func withoutCaptures(re *syntax.Regexp) *syntax.Regexp {
	for re.Op == syntax.OpCapture {
		re = re.Sub[0]
	}
	for i, sub := range re.Sub {
		re.Sub[i] = withoutCaptures(sub)
	}
	return re
}

func (n *narrowing) exhausted() bool { return n.steps > narrowingSteps }

func (n *narrowing) join(first *syntax.Regexp, rest *tail) *tail {
	t := tail{first, rest}
	if n.tails[t] == nil {
		n.tails[t] = &t
	}
	return n.tails[t]
}

// after returns the alternatives for what may follow prefix, which has left tails to match.
// boundaries are those that start with prefix.
func (n *narrowing) after(prefix string, tails []*tail, boundaries []string) (alternatives []string) {
	last := rune(startOfName)
	if prefix != "" {
		last = rune(prefix[len(prefix)-1])
	}
	if prefix != "" && len(n.advance(tails, last, startOfName)) > 0 && n.allowed(prefix) {
		alternatives = append(alternatives, "")
	}
	othersAllowed := n.allowed(prefix + "\x00")
	var rests []string
	firsts := map[string]string{} // The characters that each rest may follow.
	for _, c := range topicAlphabet {
		longer := prefix + string(c)
		ahead := startingWith(boundaries, longer)
		if len(ahead) == 0 && !othersAllowed || n.exhausted() {
			continue
		}
		var choices []string
		if next := n.advance(tails, last, c); len(next) > 0 && len(ahead) > 0 {
			choices = n.after(longer, next, ahead)
		} else {
			choices = n.print(next)
		}
		if len(choices) == 0 {
			continue
		}
		rest := choices[0]
		if len(choices) > 1 {
			rest = "(?:" + strings.Join(choices, "|") + ")"
		}
		if len(rest) > n.maxBytes {
			n.steps += narrowingSteps
		}
		if firsts[rest] == "" {
			rests = append(rests, rest)
		}
		firsts[rest] += string(c)
	}
	for _, rest := range rests {
		alternatives = append(alternatives, anyOf(firsts[rest])+rest)
	}
	return alternatives
}

func startingWith(sorted []string, prefix string) []string {
	from, _ := slices.BinarySearch(sorted, prefix)
	to, _ := slices.BinarySearch(sorted, prefix+"\xff")
	return sorted[from:to]
}

// advance returns what remains of the tails once c has followed last. At the end
// of the name, that is one empty tail if the name has matched.
func (n *narrowing) advance(tails []*tail, last, c rune) (next []*tail) {
	context := syntax.EmptyOpContext(last, c)
	seen, pending := map[*tail]bool{}, slices.Clone(tails)
	for len(pending) > 0 && !n.exhausted() {
		n.steps++
		t := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch {
		case seen[t]:
		case t == nil && c == startOfName:
			return []*tail{nil}
		case t == nil:
		case takes(t.first, c):
			next = append(next, t.rest)
		default:
			pending = append(pending, n.unfold(t, context)...)
		}
		seen[t] = true
	}
	return next
}

// takes reports whether re stands for one character, and c is such a one.
func takes(re *syntax.Regexp, c rune) bool {
	switch {
	case c == startOfName:
		return false
	case re.Op == syntax.OpLiteral && len(re.Rune) == 1 && re.Flags&syntax.FoldCase != 0:
		return strings.EqualFold(string(re.Rune), string(c))
	case re.Op == syntax.OpLiteral:
		return len(re.Rune) == 1 && re.Rune[0] == c
	case re.Op == syntax.OpCharClass: // Rune has the first and the last of each range.
		i, found := slices.BinarySearch(re.Rune, c)
		return found || i%2 == 1
	}
	return re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL
}

var anchors = map[syntax.Op]syntax.EmptyOp{
	syntax.OpEmptyMatch: 0,
	syntax.OpBeginLine:  syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

// unfold returns the tails that t can become without taking a character.
func (n *narrowing) unfold(t *tail, context syntax.EmptyOp) (tails []*tail) {
	re := t.first
	if anchor, ok := anchors[re.Op]; ok && context&anchor == anchor {
		return []*tail{t.rest}
	}
	switch re.Op {
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			tails = append(tails, n.join(sub, t.rest))
		}
	case syntax.OpQuest:
		tails = []*tail{t.rest, n.join(re.Sub[0], t.rest)}
	case syntax.OpStar:
		tails = []*tail{t.rest, n.join(re.Sub[0], t)}
	case syntax.OpConcat, syntax.OpPlus, syntax.OpLiteral:
		rest, parts := t.rest, n.split(re)
		for _, part := range slices.Backward(parts) {
			rest = n.join(part, rest)
		}
		n.steps += len(parts)
		if len(parts) > 0 {
			tails = []*tail{rest}
		}
	}
	return tails
}

// split returns the sequence that re stands for, or nothing for a single character.
func (n *narrowing) split(re *syntax.Regexp) []*syntax.Regexp {
	switch {
	case n.parts[re] != nil:
	case re.Op == syntax.OpConcat:
		return re.Sub
	case re.Op == syntax.OpPlus:
		n.parts[re] = []*syntax.Regexp{re.Sub[0], {Op: syntax.OpStar, Sub: re.Sub}}
	case len(re.Rune) > 1:
		n.parts[re] = []*syntax.Regexp{{Op: re.Op, Flags: re.Flags, Rune: re.Rune[:1]}, {Op: re.Op, Flags: re.Flags, Rune: re.Rune[1:]}}
	}
	return n.parts[re]
}
