package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/recordline"
)

// parse makes a message of a line, over what the flags give.
func (p *producing) parse(line []byte) (client.Message, error) {
	m := p.template
	m.Headers = slices.Clone(m.Headers)
	if p.json {
		err := p.parseJSON(line, &m)
		return m, err
	}
	var err error
	if p.separator != "" {
		key, value, found := bytes.Cut(line, []byte(p.separator))
		if !found {
			return m, fmt.Errorf("it has no %q between key and value", p.separator)
		}
		line = value
		if m.Key, err = p.key.fromText(key); err != nil {
			return m, err
		}
	}
	m.Value, err = p.value.fromText(line)
	return m, err
}

func (p *producing) parseJSON(text []byte, m *client.Message) error {
	line, err := recordline.Parse(text)
	if errors.Is(err, recordline.ErrShape) {
		return fmt.Errorf("%w with --json; to send each line as it is, leave --json out", err)
	}
	if err != nil {
		return err
	}
	if p.keepPartitions {
		m.Partition = line.Partition
	}
	for _, h := range line.Headers {
		if !p.key.replaces(h.Key, line.KeyField()) && !p.value.replaces(h.Key, line.Field) {
			m.Headers = append(m.Headers, client.Header{Key: h.Key, Value: h.Bytes()})
		}
	}
	var keyErr, valueErr, timeErr error
	if line.KeyField().IsGiven() {
		m.Key, keyErr = p.key.fromField(line.KeyField())
	}
	m.Value, valueErr = p.value.fromField(line.Field)
	m.Timestamp, timeErr = line.Time()
	return errors.Join(keyErr, valueErr, timeErr)
}

// loadSchemas fetches those that the flags name, before anything is written.
func (p *producing) loadSchemas(ctx context.Context) error {
	if !p.encode && !p.key.isNamed() && !p.value.isNamed() {
		return nil
	}
	schemas, err := p.dialRegistry()
	if err != nil {
		return err
	}
	if p.encode || p.value.isNamed() {
		if err := p.value.load(ctx, schemas, p.template.Topic); err != nil {
			return err
		}
	}
	hasKeys := p.json || p.separator != "" || p.template.Key != nil
	if p.key.isNamed() && !hasKeys {
		return usagef("the records have no keys to encode; give them with --key, --key-separator or --json")
	}
	if hasKeys && (p.encode || p.key.isNamed()) {
		err = p.key.load(ctx, schemas, p.template.Topic)
	}
	// Most topics have a schema for their values alone.
	if err != nil && (p.key.isNamed() || ExitCode(err) != ExitNotFound) {
		return err
	}
	if p.template.Key != nil {
		p.template.Key, err = p.key.fromText(p.template.Key)
		return Usage(err)
	}
	return nil
}
