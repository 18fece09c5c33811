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
	"github.com/sluice/sluice/internal/typed"
)

type consuming struct {
	*app
	from, to, group, separator       string
	partitions                       []uint
	follow, uncommitted, decode, raw bool
	limit                            uint64

	decoder recordDecoder
	waiting waiting
}

func consumeCommand(a *app) *cobra.Command {
	c := &consuming{app: a}
	cmd := &cobra.Command{
		Use:   "consume TOPIC...",
		Short: "Print records, one on each line",
		Long: "Print the value of each record on a line of its own, and stop at the end unless told to follow.\n\n" +
			"On a terminal, what names a registered schema is printed as JSON. Into a pipe or with --json, that takes --decode.",
		Example: "  sluice consume greetings --from -3\n  sluice consume orders --from 15m --follow --json\n" +
			"  sluice consume --regex 'orders.*' --from 2026-01-30 --to 2026-01-31 --decode | jq .total",
		Args: cobra.MinimumNArgs(1),
		RunE: c.run,
	}
	f := cmd.Flags()
	f.StringVar(&c.from, "from", "", "`position` in each partition: "+typed.PositionHelp+" (default: the group's offsets, or else first)")
	f.StringVar(&c.to, "to", "", "`position` to stop before; -N counts from the end, and +N from the start of the reading")
	f.StringVarP(&c.group, "group", "g", "", "resume from this group's offsets, and store them")
	f.UintSliceVarP(&c.partitions, "partition", "p", nil, "`partitions` to read (default: all)")
	f.BoolVarP(&c.follow, "follow", "f", false, "wait for more records; with --group, join it and share its partitions")
	f.Uint64VarP(&c.limit, "max", "n", 0, "stop after this many records")
	f.StringVarP(&c.separator, "key-separator", "K", "", "print the key and this `text` before the value")
	f.BoolVar(&c.uncommitted, "uncommitted", false, "include open and aborted transactions")
	f.BoolVar(&c.decode, "decode", false, "print keys and values that name a registered schema as JSON, even into a pipe")
	f.BoolVar(&c.raw, "raw", false, "decode nothing, even on a terminal")
	a.byRegex(cmd)
	a.addURLFlag(cmd)
	a.completeWith(topicNames, cmd)
	return cmd
}

func (c *consuming) config(cmd *cobra.Command, args []string) (client.ConsumerConfig, error) {
	config := client.ConsumerConfig{
		Topics: args, Name: c.group, StopAtEnd: !c.follow, ReadUncommitted: c.uncommitted,
		OnReset: func(reset *client.ResetError) { fmt.Fprintln(os.Stderr, "sluice:", reset) },
	}
	pattern, err := c.topicPattern(args)
	if err != nil {
		return config, err
	}
	if pattern != nil {
		config.Topics, config.TopicPattern = nil, pattern.String()
	}
	for _, p := range c.partitions {
		config.Partitions = append(config.Partitions, uint32(min(p, math.MaxUint32)))
	}
	if c.follow && len(c.partitions) == 0 {
		config.Name, config.Group = "", c.group
	}
	err = c.bound(cmd, args, &config)
	return config, err
}

func (c *consuming) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	if c.decode && c.raw {
		return usagef("--decode does not go with --raw")
	}
	config, err := c.config(cmd, args)
	if err != nil {
		return err
	}
	c.hooks = c.waiting.hooks()
	sdk, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer sdk.Close()
	c.decoder = recordDecoder{app: c.app, mode: c.decoding(cmd)}
	if c.decode {
		if err := c.decoder.connect(); err != nil {
			return err
		}
	}
	consumer, err := sdk.NewConsumer(ctx, config)
	if err != nil {
		return err
	}
	defer consumer.Close()
	if c.regex && !c.follow && len(consumer.Assignment()) == 0 {
		return noTopicMatches(args)
	}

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

// decoding leaves the bytes alone wherever a program may read them.
func (c *consuming) decoding(cmd *cobra.Command) decodeMode {
	switch {
	case c.decode:
		return decodeAll
	case c.raw || c.json || cmd.Flags().Changed("decode"):
		return decodeNone
	case isTerminal(os.Stdout):
		return decodeIfPossible
	case isTerminal(os.Stderr):
		return suggestDecoding
	}
	return decodeNone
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
		records, err := c.waiting.next(ctx, consumer, int(min(c.limit-printed-1, 4095)+1), !c.follow)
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
			if terminal {
				shown = decoded{printableJSON(shown.key), printableJSON(shown.value)}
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
