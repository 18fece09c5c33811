package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/internal/text"
)

type producing struct {
	*app
	template  client.Message
	separator string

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
			"\"timestamp\", as \"sluice consume --json\" writes them. The first bad line stops the command.",
		Example: "  echo hello | sluice produce greetings\n  sluice consume old --json | sluice produce new --json",
		Args:    cobra.MinimumNArgs(1),
	}
	f := cmd.Flags()
	key, partition := f.StringP("key", "k", "", "key for every record"), f.Uint32P("partition", "p", 0, "partition for every record (default: by key)")
	headers := f.StringArrayP("header", "H", nil, "a header for every record, as `name=value`; may be repeated")
	buffered := f.Bool("buffered", false, "do not wait for the disk; the records then survive a killed server, but not power loss")
	f.StringVarP(&p.separator, "key-separator", "K", "", "split each line into key and value at the first `text`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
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
	lines, number := newLineScanner(text.NewReader(f)), 0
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
		return at(number+1, fmt.Errorf("it is longer than %s", humanize.IBytes(maxTextBytes)))
	}
	return lines.Err()
}

func (p *producing) parse(line []byte) (client.Message, error) {
	m := p.template
	m.Headers = slices.Clip(m.Headers)
	if p.json {
		err := decodeRecord(line, &m)
		return m, err
	}
	m.Value = line
	if p.separator != "" {
		var found bool
		m.Key, m.Value, found = bytes.Cut(line, []byte(p.separator))
		if !found {
			return m, fmt.Errorf("it has no %q between key and value", p.separator)
		}
	}
	return m, nil
}

// newLineScanner ends a line at LF, CRLF or CR, without waiting to see what follows a CR.
func newLineScanner(r io.Reader) *bufio.Scanner {
	scanner, afterCR := bufio.NewScanner(r), false
	scanner.Buffer(make([]byte, 64<<10), maxTextBytes)
	scanner.Split(func(data []byte, atEOF bool) (advance int, line []byte, _ error) {
		if afterCR && len(data) > 0 && data[0] == '\n' {
			advance, data = 1, data[1:]
		}
		afterCR = afterCR && len(data)+advance == 0
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			afterCR = data[end] == '\r'
			return advance + end + 1, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return advance + len(data), data, nil
		}
		return advance, nil, nil
	})
	return scanner
}
