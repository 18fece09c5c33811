package harness

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Offline runs a command of the binary on the server's data directory, and returns
// what it printed. The command must succeed.
func (s *Server) Offline(t testing.TB, args ...string) string {
	t.Helper()
	out := Run(t, s.Command(t, nil, append(args, "--data-dir", s.DataDir)...), "")
	if out.Code != 0 {
		t.Fatalf("%v gave %+v", args, out)
	}
	return out.Stdout
}

// Backup returns the directory of a new backup.
func (s *Server) Backup(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "backup")
	s.Offline(t, "backup", dir)
	return dir
}

// Snapshot stops the server to copy its files, and starts it again.
func (s *Server) Snapshot(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "snapshot")
	if err := errors.Join(s.Stop(), os.CopyFS(dir, os.DirFS(s.DataDir)), s.Resume()); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Restore kills the server if it is running, and serves a copy of dir in its place.
// Before that start it runs the command that args give, if any.
func (s *Server) Restore(t testing.TB, dir string, args ...string) {
	t.Helper()
	s.Kill()
	if err := errors.Join(os.RemoveAll(s.DataDir), os.CopyFS(s.DataDir, os.DirFS(dir))); err != nil {
		t.Fatal(err)
	}
	if len(args) > 0 {
		s.Offline(t, args...)
	}
	if err := s.Resume(); err != nil {
		t.Fatal(err)
	}
}
