package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sluice/sluice/e2e/internal/orphan"
)

// HAProxy starts HAProxy as a TCP relay on a socket that is already listening.
// servers is the end of its listen section. The caller kills it and waits.
func HAProxy(dir string, front *net.TCPListener, servers string) (*exec.Cmd, error) {
	socket, err := front.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	path := filepath.Join(dir, "haproxy.cfg")
	config := "global\n maxconn 200\nlisten relay\n mode tcp\n timeout connect 5s\n timeout client 1h\n timeout server 1h\n bind fd@3\n" + servers + "\n"
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command("haproxy", "-db", "-f", path)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	orphan.Prevent(cmd)
	return cmd, cmd.Start()
}
