package statefile

import (
	"cmp"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

// subject is a subject of the registry, or else a scope that has only settings: a context, or
// with the name "" or a tenant's prefix, a whole registry.
type subject struct {
	entry
	config registry.Config
	// configLine is 0 if no entry gives settings.
	configLine int
	versions   []*version
}

// version is an entry with a schema. Its number, its id and its references' versions are 0 where the file gives none.
type version struct {
	line int
	rest.Document
}

var typesByEnding = map[string]registry.Type{".avsc": registry.Avro, ".proto": registry.Protobuf, ".json": registry.JSON}

func nameOf(subject string) string {
	_, name := registry.SplitSubject(subject)
	return name
}

func contextOf(subject string) string {
	context, _ := registry.SplitSubject(subject)
	return context
}

// fullSubject is fullName for a subject, whose context comes before a tenant's prefix.
func (t *table) fullSubject(prefix, subject string) string {
	return contextOf(subject) + t.fullName(prefix, nameOf(subject))
}

func readSchema(t *table) {
	prefix, short := t.prefix(), t.text("subject")
	name := t.fullSubject(prefix, short)
	if len(name) > registry.MaxSubjectBytes || strings.ContainsFunc(name, unicode.IsControl) {
		t.fail("subject", "a subject has at most %d bytes, and no control characters", registry.MaxSubjectBytes)
	}
	s := cmp.Or(t.file.subjects[name], &subject{entry: entry{name, t.line()}})
	t.file.subjects[name] = s
	hasConfig := readSubjectConfig(t, s)
	v := readVersion(t, prefix, name)
	switch hasSchema := t.has("file") || t.has("text"); {
	case hasSchema && nameOf(short) == "":
		t.fail("subject", "this entry has no subject")
	case hasSchema:
		s.versions = append(s.versions, v)
	case !hasConfig || v.ID != 0 || v.Version != 0 || len(v.References) > 0:
		t.addf(t.line(), "this entry has no schema; give its file or its text")
	}
}

// readSubjectConfig reports whether the entry has settings.
func readSubjectConfig(t *table, s *subject) bool {
	var changes registry.ConfigChange
	t.json("settings", &changes)
	for name := range changes {
		if !slices.Contains(settingNames(), name) {
			t.fail("settings", "the registry has no setting %.100q, only %s", name, strings.Join(settingNames(), ", "))
		}
	}
	config, err := registry.Config{}.With(changes)
	if err != nil {
		t.fail("settings", "%w", err)
	}
	if level := t.text("compatibility"); level != "" {
		if config, err = config.With(registry.ConfigChange{levelSetting: []byte(jsonText(level))}); err != nil {
			t.fail("compatibility", "%w", err)
		}
	}
	if !t.has("settings") && !t.has("compatibility") {
		return false
	}
	if s.configLine != 0 && !reflect.DeepEqual(config, s.config) {
		t.fail("compatibility", "the entry on line %d gives this subject other settings", s.configLine)
	}
	s.config, s.configLine = config, t.lineOf("compatibility")
	return true
}

const levelSetting = "compatibilityLevel"

func settingNames() (names []string) {
	for field := range reflect.TypeFor[registry.Config]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}

func readVersion(t *table, prefix, subject string) *version {
	v := &version{t.line(), rest.Document{Subject: subject, Version: t.count("version", math.MaxInt32), ID: t.count("id", math.MaxInt32)}}
	v.Type, v.Schema = registry.Type(strings.ToUpper(t.text("type"))), t.text("text")
	t.json("metadata", &v.Metadata)
	t.json("rule_set", &v.RuleSet)
	var err error
	if v.RuleSet, err = v.RuleSet.Checked(); err != nil {
		t.fail("rule_set", "%w", err)
	}
	if v.Type != "" && !slices.Contains(slices.Collect(maps.Values(typesByEnding)), v.Type) {
		t.fail("type", "a schema's type is avro, protobuf or json")
	}
	if t.has("file") && t.has("text") {
		t.fail("text", "give file or text, and not both")
	}
	if path, data := t.fileText("file"); path != "" {
		v.Schema, v.Type = string(data), cmp.Or(v.Type, typesByEnding[strings.ToLower(filepath.Ext(path))])
		if v.Type == "" {
			t.fail("file", `say what kind of schema %s holds, with type = "avro", "protobuf" or "json"`, path)
		}
	}
	v.Type = cmp.Or(v.Type, registry.Avro)
	if len(v.Schema) > registry.MaxSchemaBytes || !utf8.ValidString(v.Schema) {
		t.fail("file", "a schema is at most %d bytes of UTF-8", registry.MaxSchemaBytes)
	}
	t.each("references", func(t *table) {
		v.References = append(v.References, registry.Reference{
			Name: t.requiredText("name"), Subject: referredSubject(t, prefix), Version: t.count("version", math.MaxInt32),
		})
	})
	return v
}

// referredSubject keeps the context as it is written, since that is part of a schema.
func referredSubject(t *table, prefix string) string {
	written := t.requiredText("subject")
	return strings.TrimSuffix(written, nameOf(written)) + t.fullName(prefix, nameOf(written))
}
