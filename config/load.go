package config

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/caarlos0/env/v11"
	"github.com/pelletier/go-toml/v2"

	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/internal/text"
)

const (
	// EnvPrefix starts the name of every variable.
	EnvPrefix    = "SLUICE_"
	maxFileBytes = 1 << 20
)

var urlInText = regexp.MustCompile(`\w+://\S+`)

// Load lays the file at path, unless that is empty, over the defaults, and the
// variables in environ (as os.Environ gives them) over that. It does not validate.
// If they make the server ephemeral, the defaults are those of DefaultEphemeral.
func Load(path string, environ []string) (Config, error) {
	const unset = Duration(math.MinInt64)
	c := Default()
	c.Groups.InitialRebalanceDelay = unset
	err := c.load(path, environ)
	if c.Groups.InitialRebalanceDelay == unset {
		defaults := Default()
		if c.Ephemeral {
			defaults = DefaultEphemeral()
		}
		c.Groups.InitialRebalanceDelay = defaults.Groups.InitialRebalanceDelay
	}
	return c, err
}

func (c *Config) load(path string, environ []string) error {
	if path != "" {
		if err := paths.CheckFile("the config file", path); err != nil {
			return err
		}
		if err := c.loadFile(path); err != nil {
			return fmt.Errorf("config file %s: %w", path, err)
		}
	}
	return c.loadEnvironment(environ)
}

func (c *Config) loadFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(text.NewReader(f), maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("it is larger than %v", Size(maxFileBytes))
	}

	err = toml.NewDecoder(strings.NewReader(string(data))).DisallowUnknownFields().Decode(c)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		return fmt.Errorf("line %d: unknown key %q; %s", line, key, suggest(key))
	}
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decode.Position()
		excerpt := urlInText.ReplaceAllStringFunc(decode.String(), paths.HideSecrets)
		return fmt.Errorf("line %d: %s\n%s", line, strings.TrimPrefix(decode.Error(), "toml: "), excerpt)
	}
	var tree map[string]any
	if err := errors.Join(err, toml.Unmarshal(data, &tree)); err != nil {
		return err
	}
	return checkUnits(TopicConfigs(tree).Flat())
}

// checkUnits refuses a bare number as a duration, which TOML would read as nanoseconds.
func checkUnits(typed map[string]string) error {
	for _, k := range keysOf(reflect.TypeFor[Config](), "") {
		if text, ok := typed[k.name]; ok && k.kind == reflect.TypeFor[Duration]() {
			if err := new(Duration).UnmarshalText([]byte(text)); err != nil {
				return fmt.Errorf("%s: %w", k.name, err)
			}
		}
	}
	return nil
}

// Keys lists every key of the file, with dots between its parts.
func Keys() (names []string) {
	for _, k := range keysOf(reflect.TypeFor[Config](), "") {
		names = append(names, k.name)
	}
	return names
}

type fileKey struct {
	name string
	kind reflect.Type
}

func keysOf(t reflect.Type, prefix string) (keys []fileKey) {
	for field := range t.Fields() {
		name, inner := field.Tag.Get("toml"), field.Type
		if inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct {
			keys = append(keys, keysOf(inner, prefix+name+".")...)
		} else if name != "-" {
			keys = append(keys, fileKey{prefix + name, field.Type})
		}
	}
	return keys
}

// suggest names the key most like a misspelt one, or one in the wrong table.
func suggest(typed string) string {
	typed = strings.ToLower(typed)
	last := func(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
	distance := func(key string) int {
		table, _, _ := strings.Cut(key, ".")
		return min(levenshtein.ComputeDistance(typed, key), levenshtein.ComputeDistance(last(typed), last(key))+1,
			levenshtein.ComputeDistance(typed, table)+1)
	}
	if best := slices.MinFunc(Keys(), func(a, b string) int { return distance(a) - distance(b) }); distance(best) <= 3 {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "remove it, or see docs/configuration.md for the keys"
}

// loadEnvironment takes one variable at a time, so that an error can name it.
// Unknown ones pass: Kubernetes sets SLUICE_PORT and more for a service named sluice.
func (c *Config) loadEnvironment(environ []string) error {
	parse := func(into *Config, variables []string) error {
		return env.ParseWithOptions(into, env.Options{
			Prefix: EnvPrefix, Environment: env.ToMap(variables),
			FuncMap: map[reflect.Type]env.ParserFunc{reflect.TypeFor[TopicConfigs](): parseTopicConfigs},
		})
	}
	ours := slices.DeleteFunc(slices.Clone(environ), func(v string) bool { return !strings.HasPrefix(v, EnvPrefix) })
	if len(ours) == 0 {
		return nil
	}
	for _, variable := range ours {
		// A template that lacks its secret must not start a server with no logins.
		if variable == EnvPrefix+"ADMIN_PASSWORD=" || variable == EnvPrefix+"ADMIN_PASSWORD_FILE=" {
			return fmt.Errorf("variable %s is empty; give it a value to turn logins on, or unset it", strings.TrimSuffix(variable, "="))
		}
		if bad, ok := errors.AsType[env.ParseError](parse(new(Config), []string{variable})); ok {
			name, _, _ := strings.Cut(variable, "=")
			return fmt.Errorf("variable %s: %w", name, bad.Err)
		}
	}
	return parse(c, ours)
}
