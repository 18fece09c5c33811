// Package install puts other people's programs into the user's cache directory,
// from their registries, once for each set of pinned versions.
package install

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Dir returns a cached directory in which files were written and commands then
// run. Other files or commands give another directory. Installs may run at once:
// each fills a directory of its own, and the first to finish renames it into
// place, so what the commands leave must not depend on its path.
func Dir(ctx context.Context, name string, files map[string]string, commands ...[]string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", files, commands))
	dir := filepath.Join(cache, "sluice", fmt.Sprintf("%s-%x", name, sum[:4]))
	if !exists(dir) {
		if err := fill(ctx, dir, files, commands); err != nil && !exists(dir) {
			return "", fmt.Errorf("install %s: %w", name, err)
		}
	}
	return dir, nil
}

// Maven installs what a pom.xml depends on, and returns a Java class path for it.
func Maven(ctx context.Context, name, pom string) (classpath string, err error) {
	dir, err := Dir(ctx, name, map[string]string{"pom.xml": pom}, []string{
		"mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
		"-DoutputDirectory=libs", "-DincludeScope=runtime",
	})
	return filepath.Join(dir, "libs", "*"), err
}

// Python installs the text of a requirements.txt into a virtual environment,
// and returns its interpreter.
func Python(ctx context.Context, name, requirements string) (python string, err error) {
	dir, err := Dir(ctx, name, map[string]string{"requirements.txt": requirements},
		[]string{"python3", "-m", "venv", "venv"},
		[]string{"venv/bin/python", "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt"})
	return filepath.Join(dir, "venv", "bin", "python"), err
}

// Node installs what a package.json depends on, and returns a NODE_PATH for it.
func Node(ctx context.Context, name, packageJSON string) (nodePath string, err error) {
	dir, err := Dir(ctx, name, map[string]string{"package.json": packageJSON},
		[]string{"npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"})
	return filepath.Join(dir, "node_modules"), err
}

func fill(ctx context.Context, dir string, files map[string]string, commands [][]string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(staging, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	for _, command := range commands {
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Dir = staging
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, out)
		}
	}
	return os.Rename(staging, dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
