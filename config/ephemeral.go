package config

import "errors"

// DefaultEphemeral is Default for a server with Ephemeral set.
func DefaultEphemeral() Config {
	c := Default()
	c.Ephemeral = true
	c.Groups.InitialRebalanceDelay = 0 // A test should not wait for more members.
	return c
}

func (c *Config) ephemeralProblems() (problems []error) {
	if !c.Ephemeral {
		return nil
	}
	if len(c.Upstream) > 0 {
		problems = append(problems, errors.New("ephemeral keeps nothing, and upstream keeps the data in a cluster; remove one of them"))
	}
	if c.Bucket.URL != "" {
		problems = append(problems, errors.New("ephemeral keeps nothing, and bucket.url keeps a copy of the data; remove one of them"))
	}
	return append(problems, within("storage.ephemeral_bytes", c.Storage.EphemeralBytes, 16<<20, 1<<40))
}
