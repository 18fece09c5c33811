package native

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/orphan"
)

// workerVariable turns the test binary into a worker with that transactional id.
const workerVariable = "PIPELINE_WORKER"

// runWorker copies topic "in" to "out" until it is killed. After SIGUSR1 it stops
// itself inside its next transaction, with the output already written.
func runWorker(name, address string) {
	pause := make(chan os.Signal, 1)
	signal.Notify(pause, syscall.SIGUSR1)
	fmt.Println("ready")
	ctx := context.Background()
	for {
		c, err := client.Dial(ctx, client.Config{Addresses: []string{address}})
		if err == nil {
			err = copyRecords(ctx, c, name, pause)
			c.Close()
		}
		if !errors.Is(err, client.ErrUnavailable) {
			log.Fatalf("worker %s: %v", name, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func copyRecords(ctx context.Context, c *client.Client, name string, pause <-chan os.Signal) error {
	producer, err := c.NewProducer(ctx, client.ProducerConfig{TransactionalID: name, TransactionTimeout: 10 * time.Minute})
	if err != nil {
		return err
	}
	consumer, err := c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"in"}, Group: "g", Commit: client.CommitDisabled()})
	for err == nil || errors.Is(err, client.ErrRevoked) {
		var records []client.Record
		if records, err = consumer.NextBatch(ctx, 10); err != nil {
			break
		}
		err = producer.Transact(ctx, func() error {
			for _, r := range records {
				if err := producer.SendAsync(ctx, client.Message{Topic: "out", Partition: &r.Partition, Value: r.Value}, nil); err != nil {
					return err
				}
			}
			err := producer.Flush(ctx)
			if len(pause) > 0 {
				<-pause
				fmt.Println("pausing")
				resumed := make(chan os.Signal, 1)
				signal.Notify(resumed, syscall.SIGCONT)
				err = errors.Join(err, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
				<-resumed
			}
			return err
		}, consumer)
		if errors.Is(err, client.ErrRevoked) {
			fmt.Println("revoked")
		}
	}
	return err
}

type worker struct {
	*exec.Cmd
	lines chan string
}

func startWorker(t *testing.T, name, address string) *worker {
	w := &worker{Cmd: exec.Command(os.Args[0], address), lines: make(chan string, 1000)}
	w.Env, w.Stderr = append(os.Environ(), workerVariable+"="+name, "GORACE=halt_on_error=1"), os.Stderr
	orphan.Prevent(w.Cmd)
	out, err := w.StdoutPipe()
	check(t, errors.Join(err, w.Start()))
	t.Cleanup(func() { w.kill(t) })
	go func() {
		defer close(w.lines)
		for scanner := bufio.NewScanner(out); scanner.Scan(); {
			w.lines <- scanner.Text()
		}
	}()
	w.says(t, "ready")
	return w
}

func (w *worker) says(t *testing.T, word string) {
	t.Helper()
	ctx := harness.Context(t)
	for {
		select {
		case line, ok := <-w.lines:
			if line == word {
				return
			} else if !ok {
				t.Fatalf("the worker ended before it said %q", word)
			}
		case <-ctx.Done():
			t.Fatalf("the worker did not say %q", word)
		}
	}
}

func (w *worker) kill(t *testing.T) {
	if w.ProcessState == nil {
		_ = w.Process.Kill()
		err := w.Wait()
		if w.ProcessState.Exited() {
			t.Errorf("a worker ended by itself: %v", err)
		}
	}
}

func TestAPipelineIsExactlyOnce(t *testing.T) {
	const partitions = 4
	s := start(t, "SLUICE_GROUPS_CONSUMER_SESSION_TIMEOUT=1s")
	s.CreateTopic(t, "in", partitions)
	s.CreateTopic(t, "out", partitions)
	c, sent := dial(t, s.Addr), 0
	feed := func(n int) {
		for p := range uint32(partitions) {
			fill(t, c, "in", p, numbers(sent, sent+n)...)
		}
		sent += n
	}
	// await waits until the input is committed up to a sum of offsets.
	await := func(total int) {
		harness.Eventually(t, fmt.Sprint(total, " records to be committed"), func() bool {
			offsets, _ := c.DescribeGroup(t.Context(), "g") // There is no group at first.
			sum := 0
			for _, next := range offsets {
				sum += int(next)
			}
			return sum >= total
		})
	}

	a, b := startWorker(t, "a", s.Addr), startWorker(t, "b", s.Addr)
	for round := range 6 {
		feed(200)
		await(partitions*(sent-200) + 50)
		switch round {
		case 1, 4:
			a.kill(t)
			a = startWorker(t, "a", s.Addr)
		default:
			s.Crash(t)
		}
	}

	// The paused worker has written its output, and the other then does the same
	// work. When the first comes back, its transaction must not commit.
	await(partitions * sent)
	check(t, b.Process.Signal(syscall.SIGUSR1))
	harness.Eventually(t, "the pause", func() bool {
		feed(10)
		for len(b.lines) > 0 {
			if <-b.lines == "pausing" {
				return true
			}
		}
		return false
	})
	await(partitions * sent)
	check(t, b.Process.Signal(syscall.SIGCONT))
	b.says(t, "revoked")
	feed(50)
	await(partitions * sent)

	raw := harness.Dial(t, s.Addr)
	for p := range uint32(partitions) {
		harness.Eventually(t, "the output", func() bool { return len(consumed(raw, "out", p)) >= sent })
		equal(t, consumed(raw, "out", p), numbers(0, sent))
	}
}
