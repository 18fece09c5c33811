package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// pathPlace is somewhere that a path is wanted. PATH stands for it, in the
// command line or in the variable.
type pathPlace struct {
	line, variable string
	// name is what the refusal calls the place.
	name string
	code int
	// takesDash says that "-" is standard input here.
	takesDash bool
}

// runIn runs the command in a directory, with a value in the place of the path.
func (p pathPlace) runIn(s shell, dir, value string) harness.Outcome {
	s.t.Helper()
	args := strings.Fields(p.line)
	if i := slices.Index(args, "PATH"); i >= 0 {
		args[i] = value
	}
	env := append([]string{"SLUICE_LISTEN=127.0.0.1:0", "SLUICE_HTTP=off"}, s.env...)
	if p.variable != "" {
		env = append(env, p.variable+"="+value)
	}
	cmd := s.Command(s.t, env, args...)
	cmd.Dir = dir
	return harness.Run(s.t, cmd, "")
}

// expectRefusal also checks that nothing is created, and that no password is shown.
func (p pathPlace) expectRefusal(s shell, value, shown string) {
	s.t.Helper()
	dir := s.t.TempDir()
	got := p.runIn(s, dir, value)
	named := strings.Contains(got.Stderr, p.name+" is "+shown) && strings.Contains(got.Stderr, "must be the path of a local")
	if got.Code != p.code || !named || strings.Contains(got.Stderr, "hunter2") {
		s.t.Errorf("sluice %s with %q as %s: %+v", p.line, value, p.name, got)
	}
	if created, _ := os.ReadDir(dir); len(created) > 0 {
		s.t.Errorf("sluice %s with %q as %s created %v", p.line, value, p.name, created)
	}
}

func TestEveryPlaceForAPathRefusesWhatIsNone(t *testing.T) {
	s := newShell(t)
	s.env = []string{"SLUICE_DATA_DIR=" + s.DataDir}
	places := []pathPlace{
		{line: "backup PATH", name: "DIRECTORY", code: harness.ExitUsage},
		{line: "config check PATH", name: "FILE", code: harness.ExitUsage},
		{line: "serve", variable: "SLUICE_ADMIN_PASSWORD_FILE", name: "SLUICE_ADMIN_PASSWORD_FILE", code: harness.ExitFailure},
		{line: "serve", variable: "SLUICE_TLS_CERT_FILE", name: "tls.cert_file", code: harness.ExitFailure},
		{line: "produce t PATH", name: "FILE", code: harness.ExitUsage, takesDash: true},
		{line: "schema register s PATH", name: "FILE", code: harness.ExitUsage, takesDash: true},
		{line: "schema check s PATH", name: "FILE", code: harness.ExitUsage, takesDash: true},
		{line: "user set u --new-password-file PATH", name: "--new-password-file", code: harness.ExitUsage, takesDash: true},
		{line: "topic list --password-file PATH", name: "--password-file", code: harness.ExitUsage, takesDash: true},
		{line: "topic list", variable: "SLUICE_PASSWORD_FILE", name: "SLUICE_PASSWORD_FILE", code: harness.ExitUsage, takesDash: true},
		{line: "topic list", variable: "SLUICE_CA_FILE", name: "SLUICE_CA_FILE", code: harness.ExitUsage},
		{line: "schema list --tls-ca PATH", name: "--tls-ca", code: harness.ExitUsage},
		{line: "consume t --tls-cert PATH", name: "--tls-cert", code: harness.ExitUsage},
		{line: "group list --tls-key PATH", name: "--tls-key", code: harness.ExitUsage},
	}
	for _, command := range []string{"serve", "verify", "repair --apply", "backup copy", "migrate --upstream " + s.Addr, "config check", "health"} {
		places = append(places,
			pathPlace{line: command + " --data-dir PATH", name: "--data-dir", code: harness.ExitUsage},
			pathPlace{line: command + " --config PATH", name: "--config", code: harness.ExitUsage},
			pathPlace{line: command, variable: "SLUICE_DATA_DIR", name: "data_dir", code: harness.ExitFailure},
			pathPlace{line: command, variable: "SLUICE_CONFIG", name: "SLUICE_CONFIG", code: harness.ExitFailure})
	}
	for _, place := range places {
		place.expectRefusal(s, "s3://me:hunter2@bucket/x", `"s3://***@bucket/x"`)
		if !place.takesDash {
			place.expectRefusal(s, "-", `"-"`)
		}
		if place.variable == "" {
			place.expectRefusal(s, "", "empty")
		}
	}
}

func TestBackupRefusesEveryKindOfValueThatIsNoPath(t *testing.T) {
	s := newShell(t)
	s.env = []string{"SLUICE_DATA_DIR=" + s.DataDir}
	target := pathPlace{line: "backup PATH", name: "DIRECTORY", code: harness.ExitUsage}
	for _, value := range []string{"gs://b", "file:///b", "https://127.0.0.1/b", "S3://b", "s3:/b", ":memory:", ":Memory:", "file::memory:"} {
		target.expectRefusal(s, value, `"`+value+`"`)
	}
}

func TestDataDirInTheConfigFileMustBeAPath(t *testing.T) {
	s := newShell(t)
	file := s.file("sluice.toml", `data_dir = ":memory:"`)
	for _, command := range []string{"serve", "verify"} {
		pathPlace{line: command + " --config PATH", name: "data_dir", code: harness.ExitFailure}.expectRefusal(s, file, `":memory:"`)
	}
}

func TestDotSlashNamesAFileThatLooksLikeNoPath(t *testing.T) {
	s := newShell(t)
	s.env = []string{"SLUICE_DATA_DIR=" + s.DataDir}
	dir := t.TempDir()
	for _, name := range []string{"./-", "./s3:", "./:memory:"} {
		if got := (pathPlace{line: "backup PATH"}).runIn(s, dir, name); got.Code != 0 {
			t.Errorf("a backup to %s: %+v", name, got)
		}
		s.feed("", "verify --data-dir "+filepath.Join(dir, name))
	}
}

func TestDashIsStandardInputWhereDocumented(t *testing.T) {
	s := newShell(t)
	s.expect("topic create t", "")
	s.feed("piped\n", "produce t -")
	dir := filepath.Dir(s.file("-", "filed\n"))
	if got := (pathPlace{line: "produce t PATH"}).runIn(s, dir, "./-"); got.Code != 0 {
		t.Errorf("producing from ./-: %+v", got)
	}
	s.expect("consume t", "piped filed")

	s.Server = harness.Start(t, harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD=first-password"}})
	s.env = []string{"SLUICE_PASSWORD=first-password"}
	s.feed("second-password\n", "user set alice --user admin --new-password-file -")
	s.feed("second-password\n", "topic list --user alice --password-file -")
}
