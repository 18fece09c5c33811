package statefile

import (
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/internal/tenancy"
)

// reader is what the tables of one document share.
type reader struct {
	problems
	file *File
	dir  string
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
