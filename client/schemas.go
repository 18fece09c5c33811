package client

import (
	"context"

	"github.com/sluice/sluice/nativewire"
)

// RegisterSchema registers an Avro schema under a subject and returns its id,
// which is the same under every subject. Repeating it changes nothing. A schema
// that the subject's compatibility level rules out is [ErrIncompatible].
func (c *Client) RegisterSchema(ctx context.Context, subject, schema string) (int32, error) {
	resp, err := ask[*nativewire.SchemaRegistered](ctx, c.admin, &nativewire.RegisterSchema{Subject: subject, Schema: schema})
	if err != nil {
		return 0, err
	}
	return resp.ID, nil
}

// Schema returns the text of the schema with the given id, or [ErrNotFound].
func (c *Client) Schema(ctx context.Context, id int32) (string, error) {
	resp, err := ask[*nativewire.Schema](ctx, c.admin, &nativewire.GetSchema{ID: id})
	if err != nil {
		return "", err
	}
	return resp.Schema, nil
}
