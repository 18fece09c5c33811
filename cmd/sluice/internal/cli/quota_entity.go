package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

const entityHelp = `An ENTITY is user=NAME, client-id=NAME, both with a comma between, or ip=ADDRESS.
A type with no name, such as plain "user", is the default for that type.
A name may have commas, as in user=CN=app,O=Acme. If a type follows one, put the name in double quotes.`

// nextType finds the comma before an entity's next part. It takes slips for client-id too,
// which the server refuses, where they would otherwise pass as part of a user's name.
var nextType = regexp.MustCompile(`(?i),\s*(?:users?|clients?(?:[-_.]?ids?)?|ip|consumer-group|tenant)(?:=|,|$)`)

func parseEntity(typed string) (entity kadm.ClientQuotaEntity) {
	for more := true; more; {
		end := strings.IndexAny(typed+",", ",=")
		part := kadm.ClientQuotaEntityComponent{Type: strings.ToLower(strings.TrimSpace(typed[:end]))}
		rest, named := strings.CutPrefix(typed[end:], "=")
		if named {
			part.Name = new(string)
			*part.Name, rest = cutName(rest)
		}
		entity = append(entity, part)
		typed, more = strings.CutPrefix(rest, ",")
	}
	return entity
}

// quotedName is quoted as in CSV, like the lists of acl. A backslash is no escape, since
// names such as CORP\alice and CN=Doe\, Jo have it.
var quotedName = regexp.MustCompile(`^"((?:[^"]|"")*)"(,|$)`)

// cutName returns a rest that is empty or starts with a comma.
func cutName(text string) (name, rest string) {
	if match := quotedName.FindStringSubmatch(text); match != nil {
		return strings.ReplaceAll(match[1], `""`, `"`), match[2] + text[len(match[0]):]
	}
	if next := nextType.FindStringIndex(text); next != nil {
		return text[:next[0]], text[next[0]:]
	}
	return text, ""
}

// formatEntity writes what parseEntity reads.
func formatEntity(entity kadm.ClientQuotaEntity) string {
	var parts []string
	for _, c := range entity {
		switch {
		case c.Name == nil:
			parts = append(parts, c.Type)
		case nextType.MatchString(*c.Name) || strings.HasPrefix(*c.Name, `"`):
			parts = append(parts, c.Type+`="`+strings.ReplaceAll(*c.Name, `"`, `""`)+`"`)
		default:
			parts = append(parts, c.Type+"="+*c.Name)
		}
	}
	slices.Sort(parts)
	slices.Reverse(parts) // The user comes before the client id.
	return strings.Join(parts, ",")
}
