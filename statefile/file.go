package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/internal/text"
)

// maxFileBytes bounds a state file, and each file that it names.
const maxFileBytes = 64 << 20

// File is a state file that has been read, with all that it names. It can be applied
// any number of times, also concurrently.
type File struct {
	name     string
	tenants  byName[*tenant]
	topics   byName[*topic]
	users    byName[*user]
	subjects byName[*subject]
	// acls has the line of each.
	acls   map[acl]int
	quotas map[entity]*quota

	// assumed holds the tenants that entries name although the file does not have them, with a line that does.
	assumed map[string]int
	// prefixes has the start of each name, if that could be a tenant's prefix.
	prefixes map[string]bool
	// saltKey is random, and yields the salts of new passwords.
	saltKey []byte
	// parsed keeps the schemas that plans have parsed.
	parsed sync.Map
}

// Read reads the file at path. Its errors name their lines.
func Read(path string) (*File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Parse(path, filepath.Dir(path), f)
}

// Parse is Read for a document that errors call name, and whose paths start in dir.
func Parse(name, dir string, document io.Reader) (*File, error) {
	data, err := readAll(document)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	f := &File{
		name: name, tenants: byName[*tenant]{}, topics: byName[*topic]{}, users: byName[*user]{}, subjects: byName[*subject]{},
		acls: map[acl]int{}, quotas: map[entity]*quota{}, assumed: map[string]int{}, prefixes: map[string]bool{}, saltKey: randomBytes(32),
	}
	top := &table{reader: &reader{problems: problems{file: name}, file: f, dir: dir}}
	err = toml.Unmarshal(data, &top.values)
	if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := invalid.Position()
		top.addf(line, "this is not valid TOML: %s", strings.TrimPrefix(invalid.Error(), "toml: "))
		return nil, top.err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	top.lines = findLines(data)
	top.each("tenants", readTenant) // The others need their prefixes.
	top.each("topics", readTopic)
	top.each("users", readUser)
	top.each("acls", readACLs)
	top.each("quotas", readQuota)
	top.each("schemas", readSchema)
	top.refuseUnknownKeys()
	if err := top.err(); err != nil {
		return nil, err
	}
	return f, nil
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(text.NewReader(r), maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	return data, err
}

// reader is what the tables of one document share.
type reader struct {
	problems
	file  *File
	dir   string
	lines map[path]int
}

// filePath returns the path that a key gives, or "".
func (t *table) filePath(key string) string {
	name := t.text(key)
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	if err := paths.CheckFile(key, name); err != nil {
		t.fail(key, "%w", err)
		return ""
	}
	return filepath.Join(t.dir, name)
}

// fileText returns the path that a key gives, and what the file holds. The path is "" if there is none to read.
func (t *table) fileText(key string) (path string, data []byte) {
	path = t.filePath(key)
	if path == "" {
		return "", nil
	}
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = readAll(f)
	}
	if err != nil {
		t.fail(key, "%s: %w", key, err)
		return "", nil
	}
	return path, data
}

// prefix returns that of the entry's tenant, or "" if it names none.
func (t *table) prefix() string {
	name := t.text("tenant")
	if name == "" {
		return ""
	}
	if declared := t.file.tenants[name]; declared != nil {
		return declared.prefix
	}
	t.file.assumed[name] = t.lineOf("tenant")
	return usualPrefix(name)
}

// fullName notes that the file has a name in the tenant, if any, that it leads into.
func (t *table) fullName(prefix, name string) string {
	t.file.prefixes[tenancy.PrefixOf(prefix+name)] = true
	return prefix + name
}

// entry is what all things in a file have. Those on the server have no line.
type entry struct {
	name string
	line int
}

func (e entry) place() entry { return e }

// addOnce refuses a second entry of one name.
func addOnce[T interface{ place() entry }](t *table, kind string, all byName[T], thing T) {
	name := thing.place().name
	if first, repeated := all[name]; repeated && name != "" {
		t.fail("name", "the %s %.300q is on line %d already", kind, name, first.place().line)
		return
	}
	all[name] = thing
}
