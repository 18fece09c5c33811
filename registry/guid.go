package registry

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"io"
)

// GUID returns the name that Confluent's registry gives a schema whose text is in
// canonical form: the MD5 of its parts, with nothing between them. The language is
// no part of it. Records carry GUIDs, so this must never change.
func (s Schema) GUID() string {
	h := md5.New()
	write := func(parts ...string) {
		for _, part := range parts {
			_, _ = io.WriteString(h, part) // A hash takes everything.
		}
	}
	writeProperties := func(p Properties) {
		for _, name := range keysOf(p) {
			write(name, p[name])
		}
	}
	const present = "\x01"

	write(s.Text)
	for _, ref := range s.References {
		write(ref.Name, ref.Subject, string(binary.BigEndian.AppendUint32(nil, uint32(ref.Version))))
	}
	if m := s.Metadata; m != nil {
		write(present)
		for _, path := range keysOf(m.Tags) {
			write(path)
			write(m.Tags[path]...)
		}
		writeProperties(m.Properties)
		write(m.Sensitive...)
	}
	if s.RuleSet != nil {
		write(present)
		for _, rule := range s.RuleSet.all() {
			write(rule.Name, rule.Doc, rule.Kind, rule.Mode, rule.Type)
			write(rule.Tags...)
			writeProperties(rule.Params)
			write(rule.Expr, rule.OnSuccess, rule.OnFailure)
			if rule.Disabled {
				write(present)
			}
		}
		write(s.RuleSet.EnableAt)
	}
	return formatGUID(h.Sum(nil))
}

const guidBytes = md5.Size

func formatGUID(b []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:guidBytes])
}
