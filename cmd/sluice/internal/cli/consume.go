package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/registry/remote"
)

type consuming struct {
	*app
	from, group, separator      string
	partitions                  []uint
	follow, uncommitted, decode bool
	limit                       uint64

	// decoder is nil unless decode is set.
	decoder *recordDecoder
}

func consumeCommand(a *app) *cobra.Command {
	c := &consuming{app: a}
	cmd := &cobra.Command{
		Use:     "consume TOPIC...",
		Short:   "Print records, one on each line",
		Long:    "Print the value of each record on a line of its own, and stop at the end unless told to follow.",
		Example: "  sluice consume greetings\n  sluice consume orders --from 15m --follow --json",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, topics []string) error { return c.run(cmd.Context(), topics) },
	}
	f := cmd.Flags()
	f.StringVar(&c.from, "from", "", "`position`: "+positionHelp+" (default: the group's offsets, or else first)")
	f.StringVarP(&c.group, "group", "g", "", "resume from this group's offsets, and store them")
	f.UintSliceVarP(&c.partitions, "partition", "p", nil, "`partitions` to read (default: all)")
	f.BoolVarP(&c.follow, "follow", "f", false, "wait for more records; with --group, join it and share its partitions")
	f.Uint64VarP(&c.limit, "max", "n", 0, "stop after this many records")
	f.StringVarP(&c.separator, "key-separator", "K", "", "print the key and this `text` before the value")
	f.BoolVar(&c.uncommitted, "uncommitted", false, "include open and aborted transactions")
	f.BoolVar(&c.decode, "decode", false, "print keys and values that name a registered schema as JSON")
	a.addURLFlag(cmd)
	a.completeWith(topicNames, cmd)
	return cmd
}

func (c *consuming) config(topics []string) (client.ConsumerConfig, error) {
	config := client.ConsumerConfig{
		Topics: topics, Name: c.group, StopAtEnd: !c.follow, ReadUncommitted: c.uncommitted,
		OnReset: func(reset *client.ResetError) { fmt.Fprintln(os.Stderr, "sluice:", reset) },
	}
	for _, p := range c.partitions {
		config.Partitions = append(config.Partitions, uint32(min(p, math.MaxUint32)))
	}
	if c.follow && len(c.partitions) == 0 {
		config.Name, config.Group = "", c.group
	}
	if c.from == "" {
		return config, nil
	}
	switch from, err := parsePosition(c.from); {
	case err != nil:
		return config, err
	case from.first:
		config.Start = client.StartFirst()
	case from.end:
		config.Start = client.StartEnd()
	case from.offset != nil:
		config.Start = client.StartOffset(uint64(*from.offset))
	default:
		config.Start = client.StartTime(from.time)
	}
	return config, nil
}

func (c *consuming) run(ctx context.Context, topics []string) error {
	config, err := c.config(topics)
	if err != nil {
		return err
	}
	sdk, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer sdk.Close()
	if c.decode {
		registry, err := c.dialRegistry()
		if err != nil {
			return err
		}
		c.decoder = &recordDecoder{schemas: remote.NewDecoder(registry)}
	}
	consumer, err := sdk.NewConsumer(ctx, config)
	if err != nil {
		return err
	}
	defer consumer.Close()

	// An interrupt, or a reader that has had enough, still leaves the group in good order.
	signal.Ignore(syscall.SIGPIPE)
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch err := c.print(interrupted, consumer); {
	case errors.Is(err, syscall.EPIPE):
		return consumer.Close()
	case err == nil || errors.Is(err, client.ErrEnd) || interrupted.Err() != nil:
		stop()
		return consumer.Shutdown(ctx)
	default:
		return err
	}
}

// print flushes each delivery before it asks for the next, which marks that one as handled.
func (c *consuming) print(ctx context.Context, consumer *client.Consumer) error {
	out, terminal := bufio.NewWriterSize(os.Stdout, 64<<10), isTerminal(os.Stdout)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	write := func(b []byte) {
		if terminal {
			b = []byte(printable(string(b)))
		}
		_, _ = out.Write(b) // Flush reports a failure.
	}
	info, _ := os.Stdout.Stat()
	progress := newProgress(info != nil && info.Mode().IsRegular())
	defer progress.clear()
	for printed, bytes := uint64(0), 0; c.limit == 0 || printed < c.limit; {
		records, err := consumer.NextBatch(ctx, int(min(c.limit-printed-1, 4095)+1))
		if err != nil {
			return err
		}
		for i := range records {
			r := &records[i]
			printed, bytes = printed+1, bytes+len(r.Value)
			// An interrupt marks the whole delivery as handled, so it must not cut this short.
			shown, err := c.decoder.decode(context.WithoutCancel(ctx), r)
			if err != nil {
				return errors.Join(err, out.Flush())
			}
			if c.json {
				_ = encoder.Encode(shown.line(r))
				continue
			}
			shown = shown.orRaw(r)
			if c.separator != "" {
				write(shown.key)
				_, _ = out.WriteString(c.separator)
			}
			write(shown.value)
			_ = out.WriteByte('\n')
		}
		if err := out.Flush(); err != nil {
			return err
		}
		progress.show(int64(printed), int64(bytes))
	}
	return nil
}
