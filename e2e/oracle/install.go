package oracle

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Version is the release of Apache Kafka that pom.xml names.
const Version = "4.4.0"

//go:embed pom.xml
var pom []byte

// Classpath installs Kafka's broker, clients and tools unless the cache has
// them, and returns a Java class path for them. Installs may run at once: each
// fills a directory of its own, and the first to finish renames it into place.
func Classpath(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(pom)
	dir := filepath.Join(cache, "sluice", fmt.Sprintf("kafka-%s-%x", Version, sum[:4]))
	if !exists(dir) {
		if err := install(ctx, dir); err != nil {
			return "", fmt.Errorf("install Kafka %s: %w", Version, err)
		}
	}
	return filepath.Join(dir, "libs", "*"), nil
}

func install(ctx context.Context, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := os.WriteFile(filepath.Join(staging, "pom.xml"), pom, 0o644); err != nil {
		return err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet",
		"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
		"-DoutputDirectory=libs", "-DincludeScope=runtime")
	mvn.Dir = staging
	out, err := mvn.CombinedOutput()
	if err == nil {
		err = os.Rename(staging, dir)
	}
	if err != nil && !exists(dir) {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
