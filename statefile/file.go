package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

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
	prefixes  map[string]bool
	variables []string
	// isBlank marks a file without even a comment, as a failed export leaves.
	isBlank bool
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
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	f := &File{
		name: name, tenants: byName[*tenant]{}, topics: byName[*topic]{}, users: byName[*user]{}, subjects: byName[*subject]{},
		acls: map[acl]int{}, quotas: map[entity]*quota{}, assumed: map[string]int{}, prefixes: map[string]bool{},
		saltKey: randomBytes(32), isBlank: len(bytes.TrimSpace(data)) == 0,
	}
	at, excess := findPositions(data)
	top := &table{reader: &reader{problems: problems{file: name}, file: f, dir: dir}, at: at}
	if excess != nil {
		top.addf(excess.line, "%w", excess.err)
		return nil, top.err()
	}
	err = toml.Unmarshal(data, &top.values)
	if invalid, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := invalid.Position()
		top.addf(line, "this is not valid TOML: %s", explainSyntax(data, invalid))
		return nil, top.err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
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

// explainSyntax names a character that only looks like a space or a quote. It does not
// show the line, which could hold a password.
func explainSyntax(document []byte, invalid *toml.DecodeError) string {
	line, column := invalid.Position()
	if lines := bytes.Split(document, []byte("\n")); line <= len(lines) && column <= len(lines[line-1]) {
		c, size := utf8.DecodeRune(lines[line-1][column-1:])
		if size > 1 {
			return fmt.Sprintf("it has the character %#U outside quotes, as text that was pasted from a document may", c)
		}
	}
	return strings.TrimPrefix(invalid.Error(), "toml: ")
}

// Variables lists those that the file takes passwords from.
func (f *File) Variables() []string { return slices.Clone(f.variables) }

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(text.NewReader(r), maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	return data, err
}
