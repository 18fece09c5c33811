package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/text"
)

// None is the name that chooses no profile.
const None = "none"

const (
	extension = ".toml"
	// currentFile holds the name of the profile that applies unless another is chosen.
	currentFile = "current"
)

// ErrNotFound marks a name that no profile has.
var ErrNotFound = errors.New("no such profile")

var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

const maxNameLength = 64

// CheckName refuses what could not be the name of a file of its own.
func CheckName(name string) error {
	if !namePattern.MatchString(name) || utf8.RuneCountInString(name) > maxNameLength || name == None {
		return fmt.Errorf(`%.80q cannot name a profile; use up to 64 letters, digits, dots, dashes and underscores, and not "none"`, name)
	}
	return nil
}

func directory() (string, error) {
	if dir := os.Getenv("SLUICE_PROFILE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	config, err := os.UserConfigDir()
	return filepath.Join(config, "sluice", "profiles"), err
}

// Path returns where a profile is kept.
func Path(name string) (string, error) {
	dir, err := directory()
	return filepath.Join(dir, name+extension), cmp.Or(CheckName(name), err)
}

func notFound(name, path string) error {
	return fmt.Errorf(`%w: %s has none named %s; "sluice profile list" shows them`, ErrNotFound, filepath.Dir(path), name)
}

// Load refuses a file with a secret that other users may read.
func Load(name string) (*Profile, error) {
	path, err := Path(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound(name, path)
	}
	content, readErr := text.ReadFile(path)
	if err := cmp.Or(err, readErr); err != nil {
		return nil, err
	}
	p, err := parse(content)
	if err == nil {
		err = p.Resolve(filepath.Dir(path))
	}
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", path, err)
	}
	if p.hasSecret() && info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf(`profile %s holds a secret and is open to other users; run "chmod 600" on it`, path)
	}
	return p, nil
}

// Save replaces any profile of that name.
func (p Profile) Save(name string) error {
	path, err := Path(name)
	if err != nil {
		return err
	}
	content, err := p.Text()
	if err != nil {
		return err
	}
	return replace(path, content)
}

// replace leaves either the old file or the whole new one, which is never open to others.
func replace(path string, content []byte) error {
	dir := filepath.Dir(path)
	// One that exists keeps its mode, since SLUICE_PROFILE_DIR may name one that others use.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(content)
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Delete removes a profile, which is then no longer the current one either.
func Delete(name string) error {
	path, err := Path(name)
	if err != nil {
		return err
	}
	if current, _ := Current(); current == name {
		if err := Use(None); err != nil {
			return err
		}
	}
	err = os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return notFound(name, path)
	}
	return err
}

// Names returns those of all profiles, sorted.
func Names() (names []string, _ error) {
	dir, err := directory()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), extension); ok && CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

// Current returns the name that Use was given last, or "". An account whose home is
// missing or closed to it, as in many containers, has no profiles.
func Current() (string, error) {
	dir, err := directory()
	if err != nil {
		return "", nil //nolint:nilerr // There is no home.
	}
	path := filepath.Join(dir, currentFile)
	if _, err := os.Stat(path); err != nil {
		return "", nil //nolint:nilerr // It cannot have been written by this account.
	}
	name, err := text.ReadFile(path)
	return strings.TrimSpace(string(name)), err
}

// Use makes a profile the current one, or None.
func Use(name string) error {
	dir, err := directory()
	if err == nil && name != None {
		_, err = Load(name)
	}
	if err != nil {
		return err
	}
	return replace(filepath.Join(dir, currentFile), []byte(name+"\n"))
}
