package registry

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A context is written as the prefix that it gives its subjects, such as ":.eu:".
const (
	// DefaultContext holds the subjects without a prefix.
	DefaultContext = ""
	// AnyContext widens a search to all contexts.
	AnyContext = ":*:"
	// FallbackContext holds no subjects, only settings for the contexts that have none.
	FallbackContext = ":.__GLOBAL:"
)

// SplitSubject parts a subject's context from its name. ":.:" is the default context.
func SplitSubject(subject string) (context, name string) {
	for strings.HasPrefix(subject, ":.") {
		context, subject, _ = strings.Cut(subject[1:], ":")
		if context != "." {
			return ":" + context + ":", subject
		}
	}
	return DefaultContext, subject
}

func contextOf(subject string) string {
	context, _ := SplitSubject(subject)
	return context
}

func nameOf(subject string) string {
	_, name := SplitSubject(subject)
	return name
}

// Qualify puts a subject in a context, unless it names its own.
func Qualify(context, subject string) string {
	if strings.HasPrefix(subject, ":.") {
		context, subject = SplitSubject(subject)
	}
	return context + subject
}

// ParseContext takes "eu", ".eu" or ":.eu:".
func ParseContext(name string) (string, error) {
	bare := strings.TrimSuffix(strings.TrimPrefix(name, ":"), ":")
	if strings.Contains(bare, ":") {
		return "", Errorf(CodeBadRequest, "The context %.100q is invalid: its name has a colon", name)
	}
	return contextOf(":." + strings.TrimPrefix(bare, ".")), nil
}

// ContextName returns the name under which a context is listed, such as "." or ".eu".
func ContextName(context string) string {
	return "." + strings.TrimSuffix(strings.TrimPrefix(context, ":."), ":")
}

// startsWith reports whether a subject is in the prefix's context, and its name
// starts with the rest.
func startsWith(subject, prefix string) bool {
	if start, ok := strings.CutPrefix(prefix, AnyContext); ok {
		return strings.HasPrefix(nameOf(subject), start)
	}
	return contextOf(subject) == contextOf(prefix) && strings.HasPrefix(nameOf(subject), nameOf(prefix))
}

func checkSpelling(subject string) error {
	if len(subject) > MaxSubjectBytes || !utf8.ValidString(subject) || strings.ContainsFunc(subject, unicode.IsControl) {
		return Errorf(CodeInvalidSubject, "The subject %.100q is invalid: it may have up to %d bytes of UTF-8, without control characters", subject, MaxSubjectBytes)
	}
	return nil
}

// check refuses a subject that cannot exist, or an action that is not allowed on
// it. It returns the subject as the catalog spells it.
func (a Access) check(c *catalog, action Action, given string) (string, error) {
	subject := Qualify(DefaultContext, given)
	// A reader's plain name is sought in every context anyway. Subjects from before
	// there were contexts may really start with the wildcard.
	wildcard := strings.HasPrefix(subject, AnyContext) && c.numbers[subject] == nil
	if wildcard && action == Read {
		subject = Qualify(DefaultContext, strings.TrimPrefix(subject, AnyContext))
	}
	if err := checkSpelling(subject); err != nil {
		return "", err
	}
	switch context, name := SplitSubject(subject); {
	case name == "" || name == "." || name == "..":
		return "", Errorf(CodeInvalidSubject, "The subject %q is invalid: it needs a name", given)
	case context == FallbackContext || wildcard && action != Read:
		return "", Errorf(CodeInvalidSubject, "The subject %q is invalid: that context cannot hold subjects", given)
	case !a.may(action, subject):
		return "", Errorf(CodeForbidden, "Not authorized to %s the subject %q", action, subject)
	}
	return subject, nil
}

// resolve is check for a subject that may be an alias. The action must be allowed
// on both names, and an alias of an alias is not followed further.
func (a Access) resolve(c *catalog, action Action, given string) (string, error) {
	subject, err := a.check(c, action, given)
	if target := c.aliasTarget(subject); err == nil && target != "" {
		return a.check(c, action, target)
	}
	return subject, err
}

func (c *catalog) aliasTarget(subject string) string {
	if alias := c.configs[subject].Alias; alias != "" {
		return Qualify(contextOf(subject), alias)
	}
	return ""
}

// namesakes returns where a reader's subject is sought: under its own name, and
// then, if that has no context, under the same name in each other context.
func (c *catalog) namesakes(subject string) []string {
	subjects := []string{subject}
	if contextOf(subject) == DefaultContext {
		for _, context := range slices.Sorted(maps.Keys(c.contextsOfName[subject])) {
			subjects = append(subjects, context+subject)
		}
	}
	return subjects
}
