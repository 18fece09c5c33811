//go:build interop

package proxy

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/internal/install"
	"github.com/sluice/sluice/e2e/internal/orphan"
	"github.com/sluice/sluice/e2e/oracle"
)

// underLeaderMoves runs a program that takes the gateway's address and a topic,
// checks what it reads, and prints "ok". The topic's leaders move all the while.
func underLeaderMoves(t *testing.T, program func(ctx context.Context, addr, topic string) *exec.Cmd) {
	b := sharedKafka(t).backend(t)
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute)
	defer cancel()
	topic := newTopic(t, b.kafka(t), partitions)
	cmd := program(ctx, b.Addr, topic)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for moves := 0; ; moves++ {
		select {
		case <-time.After(1500 * time.Millisecond):
			b.moveLeaders(t, topic)
		case err := <-ended:
			log := stderr.String()
			if err != nil || stdout.String() != "ok\n" || moves < 2 {
				t.Fatalf("after %d moves the program ended with %v:\n%s%s", moves, err, &stdout, log[max(len(log)-6000, 0):])
			}
			t.Logf("the leaders moved %d times", moves)
			return
		}
	}
}

func TestJavaClientsUnderLeaderMoves(t *testing.T) {
	underLeaderMoves(t, func(ctx context.Context, addr, topic string) *exec.Cmd {
		cmd, err := oracle.Java(ctx, "testdata/Clients.java", addr, topic)
		check(t, err)
		return cmd
	})
}

func TestKafkaJSUnderLeaderMoves(t *testing.T) {
	underLeaderMoves(t, func(ctx context.Context, addr, topic string) *exec.Cmd {
		pinned, err := os.ReadFile("../clients/testdata/kafkajs/package.json")
		check(t, err)
		modules, err := install.Node(ctx, "kafkajs", string(pinned))
		check(t, err)
		cmd := exec.CommandContext(ctx, "node", "testdata/clients.js", addr, topic)
		cmd.Env = append(os.Environ(), "NODE_PATH="+modules)
		orphan.Prevent(cmd)
		return cmd
	})
}
