package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/internal/recordline"
	"github.com/sluice/sluice/internal/text"
	"github.com/sluice/sluice/registry"
)

type producing struct {
	*app
	template               client.Message
	separator              string
	encode, keepPartitions bool
	key, value             fieldEncoder

	producer       *client.Producer
	progress       *progress
	records, bytes atomic.Int64
	failure        atomic.Pointer[error]
}

func produceCommand(a *app) *cobra.Command {
	p := &producing{app: a}
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE...]",
		Short: "Write each line of the files, or of standard input, as a record",
		Long: "Write each line of the files, or of standard input, as a record. Blank lines are skipped.\n" +
			"Among the files, - is standard input.\n\n" +
			"With --json, each line is an object with a \"value\" and perhaps a \"key\", \"headers\" and a\n" +
			"\"timestamp\", as \"sluice consume --json\" writes them. The first bad line stops the command.\n\n" +
			"With --encode, values are JSON, and are written as Avro, Protobuf or JSON Schema by the latest schema\n" +
			"of the subject TOPIC-value. So are keys, if there is a subject TOPIC-key.",
		Example: "  echo hello | sluice produce greetings\n  echo '{\"id\": 7}' | sluice produce orders --encode\n" +
			"  sluice consume old --json | sluice produce new --json --keep-partitions",
		Args: cobra.MinimumNArgs(1),
	}
	f := cmd.Flags()
	key, partition := f.StringP("key", "k", "", "key for every record"), f.Uint32P("partition", "p", 0, "partition for every record (default: by key)")
	headers := f.StringArrayP("header", "H", nil, "a header for every record, as `name=value`; may be repeated")
	buffered := f.Bool("buffered", false, "do not wait for the disk; the records then survive a killed server, but not power loss")
	f.StringVarP(&p.separator, "key-separator", "K", "", "split each line into key and value at the first `text`")
	f.BoolVar(&p.keepPartitions, "keep-partitions", false, "with --json, write each record to the partition that its line names")
	f.BoolVarP(&p.encode, "encode", "e", false, "encode JSON with the topic's registered schemas")
	p.key.addFlags(cmd, registry.Key)
	p.value.addFlags(cmd, registry.Value)
	a.addURLFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if p.keepPartitions && (!a.json || f.Changed("partition")) {
			return usagef("--keep-partitions needs --json, and does not go with --partition")
		}
		if p.separator != "" && (a.json || f.Changed("key")) {
			return usagef("--key-separator does not go with --json or --key")
		}
		p.template.Topic = args[0]
		if f.Changed("key") {
			p.template.Key = append([]byte{}, *key...)
		}
		if f.Changed("partition") {
			p.template.Partition = partition
		}
		if *buffered {
			p.template.Durability = client.Buffered
		}
		for _, header := range *headers {
			name, value, ok := strings.Cut(header, "=")
			if !ok {
				return usagef("the header %q is not of the form name=value", header)
			}
			p.template.Headers = append(p.template.Headers, client.Header{Key: name, Value: append([]byte{}, value...)})
		}
		if len(args) == 1 {
			args = append(args, "-")
		}
		return p.run(cmd.Context(), args[1:])
	}
	return cmd
}

func (p *producing) run(ctx context.Context, files []string) (err error) {
	// A misspelt last file should not be found out after the others are written.
	for _, path := range files {
		if err := paths.CheckInput("FILE", path); err != nil {
			return Usage(err)
		}
		if _, err := os.Stat(path); err != nil && path != "-" {
			return err
		}
	}
	c, err := p.dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := p.loadSchemas(ctx); err != nil {
		return err
	}
	if p.producer, err = c.NewProducer(ctx, client.ProducerConfig{DeliveryTimeout: p.timeout}); err != nil {
		return err
	}
	defer p.producer.Close()
	p.progress = newProgress(!slices.Contains(files, "-") || !isTerminal(os.Stdin))
	for _, path := range files {
		if err = p.sendFile(ctx, path); err != nil {
			break
		}
	}
	flushErr := p.producer.Flush(ctx)
	p.progress.clear()
	if failure := p.failure.Load(); failure != nil {
		err = *failure
	}
	if err = cmp.Or(err, flushErr); err != nil {
		return fmt.Errorf("%w\n%s record(s) were written", err, humanize.Comma(p.records.Load()))
	}
	if isTerminal(os.Stderr) {
		p.say("Wrote %s record(s) to %s.", humanize.Comma(p.records.Load()), p.template.Topic)
	}
	return nil
}

func (p *producing) sendFile(ctx context.Context, path string) error {
	f, err := openInput(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if path == "-" {
		path = "standard input"
	}
	lines, number := recordline.NewScanner(text.NewReader(f)), 0
	at := func(number int, err error) error { return fmt.Errorf("%s, line %d: %w", path, number, err) }
	for lines.Scan() && p.failure.Load() == nil {
		number++
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		m, err := p.parse(bytes.Clone(lines.Bytes()))
		if err == nil {
			number := number // The callback runs after later lines have been read.
			size := int64(len(m.Key) + len(m.Value))
			err = p.producer.SendAsync(ctx, m, func(_ client.Receipt, err error) {
				if err != nil {
					p.failure.CompareAndSwap(nil, new(at(number, err)))
					return
				}
				p.records.Add(1)
				p.bytes.Add(size)
			})
		}
		if err != nil {
			return at(number, err)
		}
		p.progress.show(p.records.Load(), p.bytes.Load())
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return at(number+1, fmt.Errorf("it is longer than %s", humanize.IBytes(recordline.MaxBytes)))
	}
	return lines.Err()
}
