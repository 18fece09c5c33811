package oracle

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// startLimit is generous, since tests share a machine with other JVMs.
const startLimit = 5 * time.Minute

// startedLine is logged once a node is unfenced and its listeners serve, with KRaft or with ZooKeeper.
var startedLine = regexp.MustCompile(`Kafka Server started|\[KafkaServer id=\d+\] started`)

// Broker is one node of a cluster. Its methods must not be called concurrently.
type Broker struct {
	ID int32
	// Addr is where clients connect. It stays the same across restarts.
	Addr string

	internalAddr, controllerAddr string
	dir, release                 string
	jvm                          []string

	// cmd is nil while the node is down. exited closes when cmd has ended.
	cmd    *exec.Cmd
	exited chan struct{}
}

// DataDir returns where the node keeps its logs.
func (b *Broker) DataDir() string { return filepath.Join(b.dir, "data") }

func (b *Broker) propertiesPath() string { return filepath.Join(b.dir, "server.properties") }
func (b *Broker) logPath() string        { return filepath.Join(b.dir, "server.log") }

func (b *Broker) format(ctx context.Context, properties map[string]string, args []string) error {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", key, strings.ReplaceAll(properties[key], `\`, `\\`))
	}
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(b.propertiesPath(), []byte(text.String()), 0o600); err != nil {
		return err
	}
	if b.release == Kafka28 {
		return nil // With ZooKeeper there is nothing to format.
	}
	_, err := run(ctx, b.release, storageTool, "", append([]string{"format", "--cluster-id", ClusterID, "--config", b.propertiesPath()}, args...)...)
	return err
}

// Start starts a node that is down, on the data it had, and waits until it
// serves. The context limits only that wait.
func (b *Broker) Start(ctx context.Context) error {
	if b.cmd != nil {
		return fmt.Errorf("broker %d is already running", b.ID)
	}
	jvm := append(slices.Clone(b.jvm), "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaServer=info")
	cmd, err := java(context.WithoutCancel(ctx), b.release, jvm, brokerMain, b.propertiesPath())
	if err != nil {
		return err
	}
	log, err := os.Create(b.logPath())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	b.cmd, b.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // The log says more than the status does.
		close(exited)
	}()

	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for !startedLine.Match(b.Log()) {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-exited:
			b.cmd = nil
			return fmt.Errorf("broker %d ended while starting:\n%s", b.ID, b.Log())
		case <-ctx.Done():
			b.Kill()
			return fmt.Errorf("broker %d did not start: %w\n%s", b.ID, ctx.Err(), b.Log())
		}
	}
	return nil
}

// Stop shuts the node down in good order, handing its partitions over first.
// If the context ends before that, the node is killed.
func (b *Broker) Stop(ctx context.Context) error {
	if b.cmd == nil {
		return nil
	}
	defer b.Kill()
	if err := b.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop broker %d: %w", b.ID, err)
	}
	select {
	case <-b.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("stop broker %d: %w", b.ID, ctx.Err())
	}
}

// Kill ends the node at once, if it is running.
func (b *Broker) Kill() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill() // It fails only if the process has ended.
		<-b.exited
		b.cmd = nil
	}
}

// Log returns the warnings that the node has logged since it last started.
func (b *Broker) Log() []byte {
	log, err := os.ReadFile(b.logPath())
	if err != nil {
		return []byte(err.Error())
	}
	return log
}

// PID returns the process id of a running node.
func (b *Broker) PID() int { return b.cmd.Process.Pid }
